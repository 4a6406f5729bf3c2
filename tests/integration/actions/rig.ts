import { call } from '@orpc/server';
import { expect } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { messageActions } from '@/lib/operations/messages/actions';
import { retention } from '@/lib/operations/retention';
import { routes } from '@/lib/operations/routes';
import { runs } from '@/lib/operations/runs';
import { driveRun } from '@/lib/operations/runs/drive';
import { testOutbox } from '../../support/outbox';

/** Not a valid queue name, so its messages fail until a route is set. */
export const UNROUTED = 'invoice:issued';

/** A run's reasons or effects as {code: count}. */
export const counts = (list) => Object.fromEntries(list.map(({ code, count }) => [code, count]));

/** Whether a run goes on unasked, and at once: it has no rate to keep, and waits for nothing. */
const isLeftToWorker = (run) => run.status === 'running' && !run.options.ratePerSecond && !run.note;

export async function actionRig(options) {
  const t = await testOutbox(options);
  const caller = (operations) => (verb, input, role) =>
    call(operations[verb], { outbox: 'default', ...input }, t.as(role));
  /** A request leaves its run to a worker after two seconds. This goes on in its place, so a slow machine changes no answer. */
  const finishing = (operations) => async (verb, input, role) => {
    let run = await caller(operations)(verb, input, role);
    if (operations === runs && !['start', 'resume'].includes(verb)) return run;
    for (let before = -1; isLeftToWorker(run) && run.remaining !== before; ) {
      before = run.remaining;
      await driveRun(t.outbox, run.id, 1_000);
      run = await caller(runs)('get', { id: run.id }, role);
    }
    return run;
  };
  const rig = {
    ...t,
    act: finishing(messageActions),
    run: finishing(runs),
    drain: async () => (await drain(t.outbox)).sent,
    route: (pattern, queues, rest) => caller(routes)('set', { pattern, queues, ...rest }),
    /** The `n` of each waiting job, oldest first. */
    numbers: async (queue) => (await t.jobs(queue)).map((job) => job.data.n),
    /** How many messages stand in each place. */
    async places() {
      const rows = await t.sql(`
        SELECT place AS code, count(*)::int FROM (
          SELECT hold::text FROM outdeck.held UNION ALL SELECT 'ready' FROM outdeck.ready UNION ALL SELECT 'sent' FROM outdeck.sent
        ) all_rows (place) GROUP BY place`);
      return counts(rows);
    },
    /** Leaves each key with one failed message and the rest blocked behind it, all of which a retry can send. */
    async blockKey(topic, count, spread = { keys: 1 }) {
      await rig.route(topic, [topic], { maxBytes: 1 });
      await t.enqueueMany(topic, count, spread);
      await rig.drain();
      await rig.route(topic, [topic], { maxBytes: null });
    },
    /** Runs a retention pass, and gives the number that it deleted. */
    async prune(keepSeconds = 0) {
      return (await caller(retention)('prune', { olderThan: `${keepSeconds}s` })).deleted;
    },
    /** Has a real consumer fail `count` new jobs for good, and a worker notice it. Neither runs afterwards. */
    async failInConsumer(queue, count) {
      await rig.route(queue, [queue], { options: { attempts: 2, backoff: { type: 'fixed', delay: 1 } } });
      await t.enqueueMany(queue, count);
      const consumer = t.consume(queue, () => Promise.reject(new Error('The consumer is broken')));
      const worker = t.cli('worker');
      await expect.poll(async () => (await rig.places()).consumer).toBe(count);
      worker.kill('SIGKILL');
      await Promise.all([worker, consumer.close()]);
    },
    /** Adds the due messages' jobs and then loses the transaction that would mark them, as a crashed worker does. */
    async sendWithoutMarking() {
      await t.sql(`
        CREATE FUNCTION crash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'crashed'; END $$;
        CREATE CONSTRAINT TRIGGER crash AFTER INSERT ON outdeck.sent INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION crash()`);
      await expect(rig.drain()).rejects.toThrow('crashed');
      await t.sql('DROP FUNCTION crash CASCADE');
    },
  };
  return rig;
}
