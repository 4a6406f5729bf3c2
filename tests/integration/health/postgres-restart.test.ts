import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { split } from 'shlex';
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '@/lib/demo/services/postgres';
import { migrateFleet } from '@/lib/operations/schema';
import { Worker } from '@/worker/worker';
import { scratchDirectory } from '../../support/scratch';
import { watchedOutbox } from './support';

test('after a restart of Postgres every loop works again, and a prepared transaction that survived it is named', async () => {
  const directory = scratchDirectory('restart');
  const postgres = await startPostgres({ directory: join(directory, 'postgres'), settings: { fsync: 'off' } });
  onTestFinished(async () => {
    await postgres.stop('SIGQUIT');
    await rm(directory, { recursive: true, force: true });
  });
  const box = await watchedOutbox({ env: { DATABASE_URL: postgres.url } });
  await migrateFleet(box.fleet, join(import.meta.dirname, '../../..'));

  const worker = new Worker(box.fleet);
  const stop = new AbortController();
  const running = worker.run(stop.signal);
  onTestFinished(() => {
    stop.abort();
    return running;
  });
  const failing = () =>
    worker.outboxes[0].scheduler.loops.flatMap(({ loop, report }) => (report?.error ? loop.name : []));
  await box.finds();

  const restartSeenBy = async (loop) => {
    await postgres.stop();
    await expect.poll(failing).toContain(loop);
    await postgres.start();
    await expect.poll(failing).toEqual([]);
    await box.finds();
  };
  // The worker listens only while prepared transactions are off, and this setting takes effect with the restart.
  await box.sql('ALTER SYSTEM SET max_prepared_transactions = 2');
  await restartSeenBy('listen');
  await box.sql(`BEGIN; CREATE TABLE orders (); PREPARE TRANSACTION 'shop''s $1'`);
  await restartSeenBy('relay');

  // A transaction is also old once many others have passed it.
  await box.sql('DO $$ BEGIN FOR n IN 1..50001 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$');
  const [prepared] = await box.finds('prepared-transaction');
  await box.sql(split(prepared.next.command).at(-1));
  await box.finds();
});
