import { setTimeout as sleep } from 'node:timers/promises';
import { alternate, cpuSeconds } from '../support/measure';
import { emptyOutbox, releasedCli, startWorker } from '../support/outboxes';
import { type Load, PAYLOAD, pgbench } from '../support/pgbench';
import { printRow } from '../support/report';
import { type BenchDatabase, CLI, type Rig } from '../support/rig';

type Costs = Record<'worker' | 'Postgres' | 'Redis' | 'all', number>;

const PACE = { clients: 8, rate: 500 };
const RELAY_BACKENDS = `SELECT pid FROM pg_stat_activity
  WHERE datname = current_database() AND backend_type = 'client backend' AND application_name NOT IN ('bench', 'pgbench')`;

const spreadOver = (queues: number): Load => ({
  script: `\\set queue random(1, ${queues})\n\\set key random(1, 1000)
    SELECT outdeck.enqueue('orders' || :queue, :payload::text, :key);`,
  variables: { payload: PAYLOAD },
});

/** Microseconds of CPU for each event. Backends are read four times a second, as a pool may close one on the way. */
async function relayCost(db: BenchDatabase, cli: string, load: Load): Promise<Costs> {
  const worker = await startWorker(db, cli);
  const redis = Number(/process_id:(\d+)/.exec(await db.redis.info('server'))?.[1]);
  const backends = new Map<number, number>();
  async function read(): Promise<Costs> {
    for (const { pid } of await db.sql(RELAY_BACKENDS)) backends.set(pid, cpuSeconds(pid) || (backends.get(pid) ?? 0));
    const Postgres = [...backends.values()].reduce((sum, seconds) => sum + seconds, 0);
    const [own, Redis] = [cpuSeconds(worker), cpuSeconds(redis)];
    return { all: own + Postgres + Redis, worker: own, Postgres, Redis };
  }

  // Node compiles the hot code in the first seconds, on both sides.
  const warmUp = await pgbench(db, load, { ...PACE, seconds: 8 });
  const before = await read();
  const producing = pgbench(db, load, { ...PACE, seconds: 4 });
  while (!(await Promise.race([producing, sleep(250)]))) await read();
  const [after, { commits }] = [await read(), await producing];
  const [{ sent }] = await db.sql('SELECT count(*)::int AS sent FROM outdeck.sent');
  if (sent < warmUp.commits + commits - PACE.rate) throw new Error('The relay fell more than a second behind.');
  const each = Object.keys(after).map((part) => [part, ((after[part] - before[part]) / commits) * 1e6]);
  return Object.fromEntries(each);
}

export async function cost(rig: Rig): Promise<void> {
  const released = await releasedCli();
  for (const queues of [1, 10]) {
    const run = (cli: string) => () => rig.on(emptyOutbox(cli), (db) => relayCost(db, cli, spreadOver(queues)));
    const { ours, theirs } = await alternate({ ours: run(CLI), theirs: run(released) });
    const work = `relay CPU an event at 500 commits/s, ${queues === 1 ? '1 queue' : `${queues} queues`}, beside 0.1.0`;
    printRow(work, ' µs', ours.all, theirs.all, { atMost: 0.4 });
    for (const part of ['worker', 'Postgres', 'Redis']) printRow(`of that, ${part}`, ' µs', ours[part], theirs[part]);
  }
}
