// A database and its copy on one Redis share the jobs of the events from before the copy.
import { expect, test } from 'vitest';
import { resetOutbox } from '@/lib/operations/reset';
import { testDatabase } from '../../support/outbox';
import { actionRig } from './rig';

const REFUSAL = /A copy of this database, or its original, relays to the same Redis/;
const reset = (t) => resetOutbox(t.outbox, t.as().context.actor);

/** Two databases that both have three waiting jobs and a scheduled message, and a running worker for the first. */
async function twins(originalEnv = {}) {
  const host = await actionRig();
  const { REDIS_URL } = host.env;
  const seed = await actionRig({ env: { REDIS_URL } });
  await seed.enqueueMany('orders', 3);
  await seed.enqueue('orders', { n: 4 }, { sendAt: new Date(Date.now() + 3_600_000) });
  await seed.drain();
  const template = seed.env.DATABASE_URL.split('/').at(-1);
  await host.sql('SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = $1', [template]);
  const twin = async (env) => actionRig({ env: { DATABASE_URL: await testDatabase({ template }), REDIS_URL, ...env } });
  const [original, copy] = [await twin(originalEnv), await twin()];
  const worker = original.cli('worker');
  const databases = async () => host.redis.zcard((await host.redis.keys('*:databases'))[0] ?? 'none');
  await expect.poll(databases).toBe(1);
  return { original, copy, worker, databases, waiting: () => host.numbers('orders') };
}

test("a copy deletes no job while its original's worker runs, and may once that has stopped", async () => {
  const { copy, worker, waiting } = await twins();
  await Promise.all(
    [
      reset(copy),
      copy.act('purge', { q: 'state:sent', reason: 'tidying' }),
      copy.act('erase', { q: 'payload.n:1' }),
      // The original may have jobs for an event of which the copy has no unfinished message.
      copy.act('erase', { q: 'payload.email:nobody@example.com' }),
    ].map((attempt) => expect(attempt).rejects.toThrow(REFUSAL)),
  );
  expect(await copy.act('purge', { q: 'waiting:scheduled', reason: 'it has no job' })).toMatchObject({ changed: 1 });
  expect(await waiting()).toEqual([1, 2, 3]);

  worker.kill('SIGKILL');
  await worker;
  expect(await reset(copy)).toMatchObject({ jobs: 3 });
});

test('the only one that is production may purge its jobs', async () => {
  const { original, copy, databases, waiting } = await twins({ OUTDECK_ENVIRONMENT: 'production' });
  copy.cli('worker');
  await expect.poll(databases).toBe(2);

  expect(await original.act('purge', { q: 'payload.n:1', reason: 'a test order' })).toMatchObject({ changed: 1 });
  expect(await waiting()).toEqual([2, 3]);
});
