import { setTimeout as sleep } from 'node:timers/promises';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { check } from '../checker';
import { startConsumers } from './consumers';
import { dice } from './dice';
import { consumerFaults, faults as harmless, KILLED_CONSUMER, losses } from './faults';
import { judgeEffects, judgeRuns, setUpQueues, startOrderedConsumers } from './ordered';
import { Producers, QUEUES } from './producers';
import { withStand } from './stand';

const OVERLAPPING_FAULTS = 4;
/** Producers wait for consumers. Behind a long queue a job would still exist when resent, and its id would hide that. */
const MAX_QUEUED = 600;
const STALL_MS = 90_000;
const UNFINISHED = ['wait', 'active', 'prioritized', 'delayed', 'waiting-children'];

/**
 * Commits at least `events` events while `faults` faults strike, waits until everything has come to rest, and gives
 * the checker's verdict. The seed fixes the faults and the producers' choices; the timing is the machine's.
 * With `sweepAtEnd` the run settles the last jobs itself, instead of waiting for a killed worker's lease to end.
 * `forgetsToOrder` judges queues as ordered that are not.
 */
export function faultRun({ cli, brokenRelay, forgetsToOrder, workers = 3, log = () => {}, signal, ...plan }) {
  const relayArgs = brokenRelay ?? [cli, 'worker'];
  const hasCopy = !brokenRelay && !forgetsToOrder;
  const setUp = plan.ordered ? (outdeck) => setUpQueues(outdeck, !forgetsToOrder) : undefined;
  return withStand({ cli, relayArgs, workers, hasCopy, setUp, log, signal }, async (stand) => {
    const consumers = plan.ordered
      ? await startOrderedConsumers(stand, plan)
      : startConsumers(stand.redisServer.url, QUEUES, { redisLosesData: plan.loss });
    try {
      return await drive({ ...stand, consumers, longFreezes: plan.longFreezes ?? 0, log }, consumers, plan);
    } finally {
      await consumers.close();
    }
  });
}

async function drive(
  stand,
  consumers,
  { seed, events, faults, loss, flushOnly, ordered, kinds, sweepAtEnd, progress = () => {} },
) {
  const began = Date.now();
  const producers = new Producers(stand.producerUrls);
  const plan = planFaults(seed, faults, kinds ?? Object.keys(harmless), { loss, flushOnly, ordered });
  const struck = {};
  const lossTimes = [];
  let started = 0;
  let striking = true;
  let retries = 0;
  let queued = 0;

  const pace = () => {
    if (stand.signal.aborted || (!striking && producers.acknowledged >= events)) return 'stop';
    const aheadOfFaults = producers.acknowledged >= ((started + 1) * events) / (faults + 1) + events / faults;
    if (striking && queued > MAX_QUEUED) return 'wait';
    return striking && aheadOfFaults ? 'trickle' : 'full';
  };
  const measureQueues = async () => {
    while (striking) {
      const lengthOf = (queue) =>
        ordered ? stand.redis.zcard(`bull:${queue}:prioritized`) : stand.redis.llen(`bull:${queue}:wait`);
      const lengths = await Promise.all(QUEUES.map((queue) => lengthOf(queue).catch(() => 0)));
      queued = lengths.reduce((sum, length) => sum + length);
      await sleep(15, undefined, { signal: stand.signal });
    }
  };

  const strike = async () => {
    while (started < faults) {
      if (consumers.count() === 0 || producers.acknowledged < ((started + 1) * events) / (faults + 1)) {
        await sleep(20, undefined, { signal: stand.signal });
        continue;
      }
      const kind = plan[started++];
      stand.log(`fault ${started}: ${kind}`);
      progress({ faults: started, committed: producers.acknowledged, received: consumers.count() });
      await { ...harmless, ...consumerFaults, ...losses }[kind](stand, dice(seed, `fault ${started}`));
      if (kind in losses) lossTimes.push({ kind, at: performance.now() });
      struck[kind] = (struck[kind] ?? 0) + 1;
    }
  };

  // After repeated losses the relay stops resending and asks for a person, and so does a failure that holds its key.
  // The run plays that person.
  const playOperator = async () => {
    for (const { sql, retry } of loss || ordered ? stand.databases : []) {
      const holds = ordered ? `'failed', 'consumer'` : `'failed'`;
      if ((await sql(`SELECT FROM outdeck.held WHERE hold IN (${holds}) LIMIT 1`)).length === 0) continue;
      await retry(ordered ? 'state:stuck' : 'state:stuck cause:failed');
      retries++;
    }
  };
  const attend = async () => {
    while ((loss || ordered) && striking) {
      await sleep(ordered ? 300 : 1_000, undefined, { signal: stand.signal });
      // The faults hit the operator's commands too.
      await playOperator().catch((error) => stand.log(`retry: ${error.message}`));
    }
  };

  const strikers = Promise.all(Array.from({ length: OVERLAPPING_FAULTS }, strike)).then(() => {
    striking = false;
  });
  await Promise.all([producers.run(seed, pace), strikers, attend(), measureQueues()]);

  const transactions = await producers.settle(stand.sql);
  const atRest = await comeToRest(stand, consumers, ordered, async () => {
    await playOperator();
    if (sweepAtEnd) await Promise.all(stand.databases.map(({ outbox }) => sweepOnce(outbox)));
  });
  const shown = await readShown(stand.sql);
  const judgeOrdered = () => (loss ? judgeEffects(stand, producers, shown) : judgeRuns(consumers, producers, shown));
  const verdict = ordered ? await judgeOrdered() : check({ ...producers, received: consumers.received, shown });
  const record = {
    ...stand.tally,
    ...(loss && !ordered && { repeats: repeatsByLoss(consumers.received, lossTimes) }),
    incidents: (await stand.sql('SELECT FROM outdeck.incidents')).length,
    attemptsSpent: (await stand.sql(`SELECT FROM outdeck.steps WHERE kind = 'attempt-failed'`)).length,
  };
  const crashes = [...stand.relays, consumers].flatMap(({ crashes = [] }) => crashes);
  const seconds = Math.round((Date.now() - began) / 1000);
  return { seed, ...verdict, ...record, retries, atRest, crashes, transactions, struck, seconds };
}

/**
 * Every kind comes up once before any comes up again. With `loss`, every fifth fault makes Redis forget. With
 * `ordered`, another fifth kills a consumer, and nothing is evicted, since promise 9 does not cover that.
 */
function planFaults(seed, count, kinds, { loss, flushOnly, ordered }) {
  const roll = dice(seed, 'plan');
  const dealer = (cards) => {
    let deck = [];
    return () => {
      if (deck.length === 0) deck = roll.shuffle(cards);
      return deck.pop();
    };
  };
  const nextFault = dealer(kinds);
  const lossKinds = Object.keys(losses).filter((kind) => !(ordered && kind === 'Redis evicts keys'));
  const nextLoss = dealer(flushOnly ? ['Redis is flushed'] : lossKinds);
  return Array.from({ length: count }, (_, index) => {
    if (ordered && index % 5 === 1) return KILLED_CONSUMER;
    return loss && index % 5 === 2 ? nextLoss() : nextFault();
  });
}

/** By kind of loss, how many jobs ran again. A repeat is blamed on the last loss before it, or else on the first. */
function repeatsByLoss(received, lossTimes) {
  const counts = lossTimes.map(() => 0);
  for (const jobs of Object.values(received)) {
    const seen = new Set();
    for (const { n, at } of jobs) {
      if (seen.has(n))
        counts[
          Math.max(
            0,
            lossTimes.findLastIndex((loss) => loss.at <= at),
          )
        ]++;
      seen.add(n);
    }
  }
  return Object.fromEntries(
    [...new Set(lossTimes.map(({ kind }) => kind))].map((kind) => {
      const each = counts.filter((_, index) => lossTimes[index].kind === kind);
      return [kind, { perLoss: Math.round(each.reduce((sum, count) => sum + count) / each.length), each: each.join() }];
    }),
  );
}

/** What the outboxes show of each queue's events, for the checker. */
async function readShown(sql) {
  const shown = Object.fromEntries(QUEUES.map((queue) => [queue, { settled: [], stuck: [] }]));
  const groups = await sql(`
    SELECT queue, state, array_agg((payload::json->>'n')::integer) AS numbers
    FROM outdeck.messages JOIN (
      SELECT id, 'settled' AS state FROM outdeck.sent WHERE outcome IS NOT NULL
      UNION ALL SELECT id, 'stuck' FROM outdeck.held WHERE hold IN ('consumer', 'failed')
    ) states USING (id) WHERE payload NOT LIKE '%warmUp%' GROUP BY queue, state`);
  for (const { queue, state, numbers } of groups) shown[queue][state] = shown[queue][state].concat(numbers);
  return shown;
}

/** Waits until the queues are empty and every message is settled or, unless `ordered`, failed, and gives false if that stalls. */
async function comeToRest({ sql, redis, signal, log }, consumers, ordered, attend) {
  let [progress, movedAt] = ['', Date.now()];
  while (Date.now() - movedAt < STALL_MS) {
    const count = consumers.count();
    await sleep(200, undefined, { signal });
    if (consumers.count() === count) await attend().catch((error) => log(`operator: ${error.message}`));
    const open = await sql(`
      SELECT (SELECT count(*) FROM outdeck.ready) + (SELECT count(*) FROM outdeck.held WHERE ${Boolean(ordered)} OR hold <> 'consumer')
        + (SELECT count(*) FROM outdeck.sent WHERE outcome IS NULL) AS count`);
    const left = open.reduce((sum, row) => sum + Number(row.count), 0);
    const queued = await redis.exists(QUEUES.flatMap((queue) => UNFINISHED.map((place) => `bull:${queue}:${place}`)));
    if (left + queued === 0 && consumers.count() === count) return true;
    if (progress !== `${count} ${left}`) [progress, movedAt] = [`${count} ${left}`, Date.now()];
  }
  for (const queue of QUEUES) {
    const lengths = await Promise.all(['wait', 'paused', 'active'].map((list) => redis.llen(`bull:${queue}:${list}`)));
    log(`not at rest: ${queue} has ${lengths.join(', ')} jobs waiting, paused and active`);
  }
  const held = await sql('SELECT queue, hold, count(*), min(key) AS key FROM outdeck.held GROUP BY queue, hold');
  log(`not at rest: ${JSON.stringify({ held, lines: await redis.keys('*:key:*') })}`);
  return false;
}
