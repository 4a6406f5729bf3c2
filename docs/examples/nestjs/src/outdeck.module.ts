import { Logger, Module, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { apply, migrate, type Relay, startRelay } from 'outdeck-relay';
import { urls } from './connections';

@Module({})
export class OutdeckModule implements OnModuleInit, OnApplicationShutdown {
  private relay?: Relay;

  async onModuleInit(): Promise<void> {
    const options = { ...urls, logger: new Logger('Outdeck') };
    await migrate(options);
    await apply(options, {
      routes: { 'order-*': { queues: ['orders'] } },
      queues: { orders: { ordered: true } },
    });
    this.relay = await startRelay(options);
  }

  async onApplicationShutdown(): Promise<void> {
    await this.relay?.stop();
  }
}
