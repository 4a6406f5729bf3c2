import { join } from 'node:path';
import { Worker } from 'bullmq';
import { releasedCheckout } from '../../upgrade/released';
import { ORDERS } from './pgbench';
import { type BenchDatabase, CLI, until } from './rig';

/** The release's command line. OUTDECK_BENCH_RELEASED may name a checkout of it that is built already. */
export async function releasedCli(): Promise<string> {
  return join(await releasedCheckout(process.env.OUTDECK_BENCH_RELEASED), 'dist/outdeck.js');
}

/** An application's database with an empty outbox, migrated by the given command line. */
export const emptyOutbox = (cli: string = CLI) => ({
  name: `empty ${cli}`,
  async prepare(db: BenchDatabase): Promise<void> {
    await db.start([cli, 'migrate']);
    await db.sql(ORDERS);
  },
});

/** Gives the worker's process id once it runs. */
export async function startWorker(db: BenchDatabase, cli: string = CLI): Promise<number> {
  const { pid } = db.start([cli, 'worker']);
  await until(async () => (await db.sql('SELECT FROM outdeck.workers')).length > 0);
  return pid;
}

/** A consumer of `orders` that removes its completed jobs. */
export function startConsumer<Data>(db: BenchDatabase, handle: (data: Data) => void = () => {}): Worker<Data> {
  return new Worker<Data>('orders', async (job) => void handle(job.data), {
    connection: { url: db.env.REDIS_URL },
    concurrency: 50,
    removeOnComplete: { count: 0 },
  });
}
