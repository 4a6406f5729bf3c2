import { setTimeout as sleep } from 'node:timers/promises';
import { check } from '../checker';
import { startConsumers } from './consumers';
import { dice } from './dice';
import { faults as harmless, losses } from './faults';
import { Producers, TOPICS } from './producers';
import { withStand } from './stand';

const QUEUES = [...new Set(Object.values(TOPICS).flat())];
const OVERLAPPING_FAULTS = 4;
/** Producers wait for consumers. Behind a long queue a job would still exist when resent, and its id would hide that. */
const MAX_QUEUED = 600;
/** How long an idle system gets to notice a loss. The promise is 10 s. */
const NOTICE_MS = 15_000;
const STALL_MS = 90_000;

/**
 * Commits at least `events` events while `faults` faults strike, waits until everything has come to rest, and gives
 * the checker's verdict. The seed fixes the faults and the producers' choices; the timing is the machine's.
 */
export function faultRun({ cli, relayArgs = [cli, 'worker'], log = () => {}, signal, ...plan }) {
  return withStand({ cli, relayArgs, log, signal }, async (stand) => {
    const consumers = startConsumers(stand.redisServer.url, QUEUES, { redisLosesData: plan.loss });
    try {
      return await drive({ ...stand, longFreezes: plan.longFreezes ?? 0, log }, consumers, plan);
    } finally {
      await consumers.close();
    }
  });
}

async function drive(stand, consumers, { seed, events, faults, loss, kinds, progress = () => {} }) {
  const began = Date.now();
  const producers = new Producers(stand.producerLink.url);
  const plan = planFaults(seed, faults, kinds ?? Object.keys(harmless), loss);
  const struck = {};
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
      const lengths = await Promise.all(QUEUES.map((queue) => stand.redis.llen(`bull:${queue}:wait`).catch(() => 0)));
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
      await { ...harmless, ...losses }[kind](stand, dice(seed, `fault ${started}`));
      struck[kind] = (struck[kind] ?? 0) + 1;
    }
  };

  // After repeated losses the relay stops resending and asks for a person. The run plays that person.
  const playOperator = async () => {
    const parked = await stand.sql(`SELECT FROM outdeck.held WHERE hold = 'failed' LIMIT 1`);
    if (!loss || parked.length === 0) return;
    await stand.outdeck('retry', '--query', 'state:stuck cause:failed', '--yes');
    retries++;
  };
  const attend = async () => {
    while (loss && striking) {
      await sleep(1_000, undefined, { signal: stand.signal });
      // The faults hit the operator's commands too.
      await playOperator().catch((error) => stand.log(`retry: ${error.message}`));
    }
  };

  const strikers = Promise.all(Array.from({ length: OVERLAPPING_FAULTS }, strike)).then(() => {
    striking = false;
  });
  await Promise.all([producers.run(seed, pace), strikers, attend(), measureQueues()]);

  const transactions = await producers.settle(stand.sql);
  const judge = () => check({ ...producers, received: consumers.received });
  const atRest = await comeToRest(stand, consumers, playOperator, () => !loss || judge().lost === 0);
  const [record] = await stand.sql(`
    SELECT (SELECT count(*)::integer FROM outdeck.incidents) AS incidents,
           (SELECT count(*)::integer FROM outdeck.steps WHERE kind = 'attempt-failed') AS "attemptsSpent"`);
  const crashes = stand.relays.flatMap((relay) => relay.crashes);
  const seconds = Math.round((Date.now() - began) / 1000);
  return { seed, ...judge(), ...record, retries, atRest, crashes, transactions, struck, seconds };
}

/** Every kind comes up once before any comes up again. With `loss`, every fifth fault makes Redis forget. */
function planFaults(seed, count, kinds, loss) {
  const roll = dice(seed, 'plan');
  const dealer = (cards) => {
    let deck = [];
    return () => {
      if (deck.length === 0) deck = roll.shuffle(cards);
      return deck.pop();
    };
  };
  const [nextFault, nextLoss] = [dealer(kinds), dealer(Object.keys(losses))];
  return Array.from({ length: count }, (_, index) => (loss && index % 5 === 2 ? nextLoss() : nextFault()));
}

/** Waits until the outbox and the queues are empty, and gives false if they stop moving before that. */
async function comeToRest({ sql, redis, signal, log }, consumers, playOperator, nothingMissing) {
  let [count, movedAt] = [consumers.count(), Date.now()];
  while (Date.now() - movedAt < STALL_MS) {
    await sleep(200, undefined, { signal });
    if (consumers.count() !== count) {
      [count, movedAt] = [consumers.count(), Date.now()];
      continue;
    }
    await playOperator().catch((error) => log(`retry: ${error.message}`));
    const unsent = await sql('SELECT FROM outdeck.ready UNION ALL SELECT FROM outdeck.held LIMIT 1');
    const queued = await redis.exists(QUEUES.flatMap((queue) => [`bull:${queue}:wait`, `bull:${queue}:active`]));
    if (unsent.length + queued === 0 && (nothingMissing() || Date.now() - movedAt > NOTICE_MS)) return true;
  }
  return false;
}
