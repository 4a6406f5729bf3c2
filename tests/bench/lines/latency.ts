import { setTimeout as sleep } from 'node:timers/promises';
import { openPeerSlot, outdeckBacklog, peerInsert, peerTable, STANDARD } from '../support/backlogs';
import { alternate, quantile } from '../support/measure';
import { printRow } from '../support/report';
import { baseline, CLI, startRig, until } from '../support/rig';

const PAD = 'x'.repeat(200);
const GIVE_UP_SECONDS = 3;
const PACES = {
  idle: { events: 100, gapMs: (event) => 40 + ((event * 37) % 80) },
  '500 commits/s': { events: 3_000, gapMs: () => 2 },
};

const EVENTS = 'bull:orders:events';

/**
 * From just before each COMMIT is sent until BullMQ's event stream says that its job waits. Popping the wait list
 * instead would look like a loss to the relay.
 */
async function latencies(db, insert, { events, gapMs }) {
  const reader = db.redis.duplicate();
  const [committing, arrived] = [new Map(), new Map()];
  let [[after]] = await reader.xrevrange(EVENTS, '+', '-', 'COUNT', 1);
  const reading = (async () => {
    while (arrived.size < events) {
      const read = await reader.xread('BLOCK', GIVE_UP_SECONDS * 1000, 'STREAMS', EVENTS, after);
      if (!read) return;
      for (const [entry, [, event, , id]] of read[0][1]) {
        if (event === 'waiting') arrived.set(id, performance.now());
        after = entry;
      }
    }
  })();
  async function commit(n) {
    const client = await db.pool.connect();
    await client.query('BEGIN');
    await client.query(insert, [`{"n":${n},"pad":"${PAD}"}`, `key${n % 1_000}`]);
    committing.set(n, performance.now());
    await client.query('COMMIT').finally(() => client.release());
  }

  const commits = [];
  for (let n = 0, dueAt = performance.now(); n < events; n++) {
    dueAt += gapMs(n);
    if (dueAt > performance.now()) await sleep(dueAt - performance.now());
    commits.push(commit(n));
  }
  await Promise.all([...commits, reading]);
  reader.disconnect();
  const numberOf = async (id) => JSON.parse(await db.redis.hget(`bull:orders:${id}`, 'data')).n;
  return Promise.all([...arrived].map(async ([id, at]) => at - committing.get(await numberOf(id))));
}

async function measure(db, insert, { maySkip = false } = {}) {
  await db.sql(insert, ['{"n":-1}', 'first']);
  await until(() => db.redis.llen('bull:orders:wait'));
  // Both relays get to warm up.
  await latencies(db, insert, { events: 1_000, gapMs: () => 2 });
  const figures = {};
  for (const [name, pace] of Object.entries(PACES)) {
    const times = await latencies(db, insert, pace);
    if (times.length < pace.events && !maySkip) throw new Error(`${times.length} jobs for ${pace.events} events.`);
    Object.assign(figures, { [`${name}, p50`]: quantile(times, 0.5), [`${name}, p99`]: quantile(times, 0.99) });
  }
  return figures;
}

export async function latency(rig) {
  const logical = await startRig({ wal_level: 'logical' });
  const { ours, peer } = await alternate({
    ours: () =>
      rig.on(outdeckBacklog({ ...STANDARD, count: 0 }), (db) => {
        db.start([CLI, 'worker']);
        return measure(db, `SELECT outdeck.enqueue('orders', $1::text, $2)`);
      }),
    peer: () =>
      logical.on(peerTable, async (db) => {
        await openPeerSlot(db);
        db.start([baseline('peer'), 'segment']);
        // Now and then it leaves a row unsent. That is left out of its figures.
        const insert = peerInsert(`SELECT 'orders' AS topic, $1::text AS payload, $2::text AS key`);
        return measure(db, insert, { maySkip: true });
      }),
  }).finally(() => logical.stop());
  for (const name of Object.keys(ours))
    printRow(`${name}, beside the peer`, ' ms', ours[name], peer[name], { atMost: name.endsWith('p50') ? 0.7 : 1 });
}
