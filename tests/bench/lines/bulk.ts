import { outdeckBacklog, rowsSql, STANDARD } from '../support/backlogs';
import { alternate, timeArrivals } from '../support/measure';
import { startWorker } from '../support/outboxes';
import { outdeckDrain, timeWorker } from '../support/relays';
import { printRow } from '../support/report';
import { expireAll, holdAll } from './disturbed';

const { count } = STANDARD;
const perSecond = (startedAt) => ({ rate: (count / (performance.now() - startedAt)) * 1000 });

/** Until every job is in Redis, beside a running worker: from typing the command, and from the first job. */
async function timeAction(db, ...args) {
  await startWorker(db);
  const startedAt = performance.now();
  let result = {};
  const arrivals = timeArrivals(db, STANDARD, async () => {
    result = perSecond(startedAt);
    return true;
  });
  const [afterPreview] = await Promise.all([arrivals, db.outdeck(...args, '--yes')]);
  return { ...result, afterPreview };
}

const keptHistory = (db) => expireAll(db).then(() => db.sql('UPDATE outdeck.retention SET keep_seconds = DEFAULT'));
const attachedTable = {
  name: 'attached',
  async prepare(db) {
    await db.outdeck('migrate');
    await db.sql(`CREATE TABLE "Outbox" (id serial PRIMARY KEY, "shopId" text, topic text, message jsonb, "sentAt" timestamp(3));
      CREATE INDEX ON "Outbox" (id) WHERE "sentAt" IS NULL;
      INSERT INTO "Outbox" ("shopId", topic, message) SELECT 'mugshop', topic, payload::jsonb FROM (${rowsSql(STANDARD)}) r`);
    await db.outdeck('attach', 'Outbox', '--yes');
  },
};

export async function bulk(rig) {
  const history = outdeckBacklog(STANDARD, 'sent', undefined, keptHistory);
  const stuck = outdeckBacklog(STANDARD, 'stuck', undefined, (db) =>
    holdAll(db, `CASE WHEN id <= 1000 THEN 'failed' ELSE 'blocked' END`),
  );
  // Each is due up to a second after it was written, so the times are distinct and fall between other messages.
  const due = outdeckBacklog(STANDARD, 'scheduled', undefined, (db) =>
    holdAll(db, `'scheduled'`, `created_at + id * 7919 % 1000000 * interval '1 us'`),
  );
  const { drain, prune, retry, replay, attached, scheduled } = await alternate({
    drain: outdeckDrain(rig, STANDARD),
    prune: () =>
      rig.on(history, async (db) => {
        const startedAt = performance.now();
        const { deleted } = JSON.parse((await db.outdeck('prune', '--older-than', '0s', '--json')).stdout);
        if (deleted !== count) throw new Error(`Pruned ${deleted} of ${count}.`);
        return perSecond(startedAt);
      }),
    retry: () => rig.on(stuck, (db) => timeAction(db, 'retry', '--query', 'state:stuck')),
    replay: () => rig.on(history, (db) => timeAction(db, 'replay', '--query', 'state:sent')),
    attached: () => rig.on(attachedTable, (db) => timeWorker(db, STANDARD)),
    scheduled: () => rig.on(due, (db) => timeWorker(db, STANDARD)),
  });
  printRow('`prune`, start-up included', '/s', prune.rate, drain.rate, { atLeast: 2 });
  for (const [name, { rate, afterPreview }] of Object.entries({ retry, replay })) {
    printRow(`\`${name}\`, from the command to the last job`, '/s', rate, drain.rate, { atLeast: 0.5 });
    printRow('the same, once the selection is frozen', '/s', afterPreview, drain.rate);
  }
  printRow('an attached table', '/s', attached.rate, drain.rate, { atLeast: 0.5 });
  printRow('scheduled messages with distinct times', '/s', scheduled.rate, drain.rate, { atLeast: 0.5 });
}
