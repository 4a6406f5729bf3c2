import { plainTable, scaled } from '../support/backlogs';
import { alternate } from '../support/measure';
import { emptyOutbox, releasedCli, startConsumer, startWorker } from '../support/outboxes';
import { type Load, ONE_ENQUEUE, ONE_INSERT, PAYLOAD, pgbench, STEADY_SECONDS } from '../support/pgbench';
import { printRow } from '../support/report';
import { type BenchDatabase, CLI, type Rig, until } from '../support/rig';

const EVENT_ONLY: Load = {
  script: `\\set key random(1, 1000)\nSELECT outdeck.enqueue('orders', :payload::text, :key);`,
  variables: { payload: PAYLOAD },
};
const BYTES = `SELECT (pg_current_wal_insert_lsn() - '0/0')::float8 AS wal, sum(pg_total_relation_size(oid))::float8 AS disk
  FROM pg_class WHERE relnamespace = 'outdeck'::regnamespace AND relkind = 'r'`;
const UNSETTLED = 'SELECT FROM outdeck.ready UNION ALL SELECT FROM outdeck.sent WHERE outcome IS NULL LIMIT 1';

/** Commits a second, with no relay on either side to share the processors. */
async function produce(db: BenchDatabase, load: Load, commitDelay: number): Promise<{ rate: number }> {
  await db.sql(`ALTER DATABASE ${db.name} SET commit_delay = ${commitDelay}`);
  return pgbench(db, load, { seconds: STEADY_SECONDS });
}

/** What a message costs once it is committed, and in all once it is sent and settled. */
async function bytesPerMessage(db: BenchDatabase, cli: string): Promise<Record<string, number>> {
  const [empty] = await db.sql(BYTES);
  const { commits } = await pgbench(db, EVENT_ONLY, { commits: scaled(32_000) });
  const [committed] = await db.sql(BYTES);
  const consumer = startConsumer(db);
  await startWorker(db, cli);
  await until(async () => (await db.sql(UNSETTLED)).length === 0, 250).finally(() => consumer.close());
  const [settled] = await db.sql(BYTES);
  return {
    'WAL a message, committed': (committed.wal - empty.wal) / commits,
    'disk a message, committed': (committed.disk - empty.disk) / commits,
    'WAL a message, sent and settled': (settled.wal - empty.wal) / commits,
    'disk a message, sent and settled': (settled.disk - empty.disk) / commits,
  };
}

export async function producers(rig: Rig): Promise<void> {
  for (const commitDelay of [0, 1_000]) {
    const { ours, plain } = await alternate({
      ours: () => rig.on(emptyOutbox(), (db) => produce(db, ONE_ENQUEUE, commitDelay)),
      plain: () => rig.on(plainTable, (db) => produce(db, ONE_INSERT, commitDelay)),
    });
    const work = `32 clients${commitDelay ? ', `commit_delay` 1 ms' : ''}, beside a plain insert`;
    printRow(work, '/s', ours.rate, plain.rate, { atLeast: 0.85 });
  }
  const bytesOf = (cli: string) => rig.on(emptyOutbox(cli), (db) => bytesPerMessage(db, cli));
  const [ours, released] = [await bytesOf(CLI), await bytesOf(await releasedCli())];
  for (const name of Object.keys(ours))
    printRow(`${name}, beside 0.1.0`, ' B', ours[name], released[name], { atMost: 1 });
}
