import { BullModule } from '@nestjs/bullmq';
import { Module, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { sql, urls } from './connections';
import { OrdersConsumer, RemindersConsumer } from './consumers';
import { OrdersController } from './orders.controller';
import { OutdeckModule } from './outdeck.module';

@Module({
  imports: [
    OutdeckModule,
    BullModule.forRoot({ connection: { url: urls.redisUrl } }),
    BullModule.registerQueue({ name: 'orders' }, { name: 'payment-reminder' }),
  ],
  controllers: [OrdersController],
  providers: [OrdersConsumer, RemindersConsumer],
})
export class AppModule implements OnModuleInit, OnApplicationShutdown {
  async onModuleInit(): Promise<void> {
    await sql`CREATE TABLE IF NOT EXISTS orders (
      id serial PRIMARY KEY, paid boolean DEFAULT false, reminded boolean DEFAULT false, stage text)`;
  }

  async onApplicationShutdown(): Promise<void> {
    await sql.end();
  }
}
