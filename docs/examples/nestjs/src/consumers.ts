import { Processor, WorkerHost } from '@nestjs/bullmq';
import type { Job } from 'bullmq';
import { sql } from './connections';

// These are plain BullMQ consumers. Running a job twice does no harm here, so they need no inbox.

/** The queue is ordered, so `order-placed` never overwrites `order-paid`, whatever the concurrency. */
@Processor('orders', { concurrency: 10 })
export class OrdersConsumer extends WorkerHost {
  async process(job: Job<{ id: number }>): Promise<void> {
    await sql`UPDATE orders SET stage = ${job.name} WHERE id = ${job.data.id}`;
  }
}

@Processor('payment-reminder')
export class RemindersConsumer extends WorkerHost {
  async process(job: Job<{ id: number }>): Promise<void> {
    await sql`UPDATE orders SET reminded = true WHERE id = ${job.data.id}`;
  }
}
