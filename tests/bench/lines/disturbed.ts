import { fillOutdeck, outdeckBacklog, STANDARD, scaled } from '../support/backlogs';
import { openTabs } from '../support/console';
import { alternate } from '../support/measure';
import { outdeckDrain, timeWorker } from '../support/relays';
import { printRow } from '../support/report';

const MILLION = { ...STANDARD, count: scaled(1_000_000) };

/** Moves what is ready to where the relay would have put it. */
export const holdAll = (db, hold, until = 'NULL', where = 'true') =>
  db.sql(`WITH taken AS (DELETE FROM outdeck.ready WHERE ${where} RETURNING *)
    INSERT INTO outdeck.held (id, hold, until, queue, key, position)
    SELECT id, ${hold}::outdeck.hold, ${until}, taken.queue, key, position FROM taken JOIN outdeck.messages USING (id)`);

export const expireAll = (db) =>
  db.sql(`WITH taken AS (DELETE FROM outdeck.ready RETURNING *)
    INSERT INTO outdeck.sent SELECT id, now(), 0, 'completed', queue, position FROM taken;
    UPDATE outdeck.retention SET keep_seconds = 0`);

const ahead = {
  async 'behind 1 million scheduled'(db) {
    await fillOutdeck(db, MILLION);
    await holdAll(db, `'scheduled'`, `now() + interval '1 day'`);
  },
  async 'behind 1 million blocked'(db) {
    await fillOutdeck(db, { ...MILLION, keyPrefix: 'blocked' });
    await holdAll(db, `CASE WHEN id <= 1000 THEN 'failed' ELSE 'blocked' END`);
  },
  async 'behind 1 million paused'(db) {
    await fillOutdeck(db, { ...MILLION, topic: 'paused' });
    await db.outdeck('pause', 'paused');
  },
  async 'during retention of 1 million'(db) {
    await fillOutdeck(db, { ...MILLION, topic: 'history' });
    await expireAll(db);
  },
};

export async function disturbed(rig) {
  const backlog = outdeckBacklog(STANDARD);
  const behind = ([name, before]) => [
    name,
    () => rig.on(outdeckBacklog(STANDARD, name, before), (db) => timeWorker(db, STANDARD)),
  ];
  const { undisturbed, ...others } = await alternate({
    undisturbed: outdeckDrain(rig, STANDARD),
    'with a snapshot held open': () =>
      rig.on(backlog, async (db) => {
        const holder = await db.pool.connect();
        await holder.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()');
        return timeWorker(db, STANDARD).finally(() => holder.release(true));
      }),
    ...Object.fromEntries(Object.entries(ahead).map(behind)),
    "with 20 console tabs' requests": () =>
      rig.on(backlog, async (db) => {
        const closeTabs = await openTabs(db, 20);
        return timeWorker(db, STANDARD).finally(closeTabs);
      }),
  });
  for (const [work, { rate }] of Object.entries(others)) printRow(work, '/s', rate, undisturbed.rate, { atLeast: 0.8 });
}
