// The judge of a fault run. It imports nothing, and knows only what producers did, what consumers received and what
// the outbox shows at the end.

const EXAMPLES = 5;

/**
 * `transactions[t]` is `{committed, emittedAt, committedAt}`. The two times come from one counter, read before the
 * first emit was sent and after the commit was acknowledged, so `committedAt < emittedAt` proves "committed before".
 * `events[n]` is `{transaction, id, topic, key, queues}`, numbered in the order of emitting within a transaction.
 * `received` maps each queue to its jobs `{n, id, name, failed}` in the order of processing.
 * `shown` maps each queue to `{settled, stuck}`, the numbers of the events that the outbox shows in those states.
 */
export function check({ transactions, events, received, shown = {} }) {
  const verdict = {
    committed: 0,
    delivered: 0,
    lost: 0,
    invented: 0,
    duplicated: 0,
    outOfOrder: 0,
    failed: 0,
    unseen: 0,
    wronglySettled: 0,
    wronglyStuck: 0,
    examples: [],
  };
  const fail = (kind, queue, n) => {
    if (++verdict[kind] <= EXAMPLES) verdict.examples.push({ kind, queue, n, event: events[n] });
  };

  const seen = new Map();
  for (const [queue, jobs] of Object.entries(received)) {
    const arrived = new Set();
    const inOrder = orderJudge(transactions);
    seen.set(queue, arrived);
    for (const { n, id, name } of jobs) {
      const event = events[n];
      if (!event || !transactions[event.transaction].committed) fail('invented', queue, n);
      else if (!event.queues.includes(queue) || name !== event.topic || !id.includes(event.id))
        fail('invented', queue, n);
      else if (arrived.has(n)) fail('duplicated', queue, n);
      else {
        arrived.add(n);
        verdict.delivered++;
        if (!inOrder(event, n)) fail('outOfOrder', queue, n);
      }
    }
  }

  const outcomes = new Map();
  const outcomesOf = (queue) => {
    if (!outcomes.has(queue)) {
      const completed = new Set(received[queue]?.flatMap(({ n, failed }) => (failed ? [] : n)));
      outcomes.set(queue, { completed, settled: new Set(shown[queue]?.settled), stuck: new Set(shown[queue]?.stuck) });
    }
    return outcomes.get(queue);
  };
  events.forEach((event, n) => {
    if (!transactions[event.transaction].committed) return;
    verdict.committed++;
    for (const queue of event.queues) {
      const { completed, settled, stuck } = outcomesOf(queue);
      if (completed.has(n)) {
        if (stuck.has(n)) fail('wronglyStuck', queue, n);
        continue;
      }
      if (seen.get(queue)?.has(n)) verdict.failed++;
      else fail('lost', queue, n);
      if (!shown[queue]) continue;
      if (!stuck.has(n)) fail('unseen', queue, n);
      if (settled.has(n)) fail('wronglySettled', queue, n);
    }
  });
  return verdict;
}

/**
 * Judges the order of running. `runs` has `{consumer, atMs, step, queue, n}` in the order in which it happened, where
 * `step` is 'start', 'done', 'failed' or 'died'. A consumer's death ends its runs. Every attempt counts, so a job that
 * starts while an earlier one has failed shows as soon as that one is tried again.
 */
export function checkRuns({ transactions, events, runs }) {
  const verdict = { outOfOrder: 0, overlapping: 0, failedAttempts: 0, killedRuns: 0, examples: [] };
  const judges = new Map();
  let running = [];
  for (const run of runs) {
    const { consumer, atMs, step, queue, n } = run;
    const event = events[n];
    const fail = (kind, more) =>
      ++verdict[kind] <= EXAMPLES && verdict.examples.push({ kind, queue, n, event, ...more });
    if (step === 'died') {
      const others = running.filter((other) => other.consumer !== consumer);
      verdict.killedRuns += running.length - others.length;
      running = others;
    } else if (step !== 'start') {
      if (step === 'failed') verdict.failedAttempts++;
      running = running.filter((other) => other.n !== n || other.queue !== queue || other.consumer !== consumer);
    } else if (event && event.key !== null) {
      if (!judges.has(queue)) judges.set(queue, orderJudge(transactions));
      if (!judges.get(queue)(event, n)) fail('outOfOrder');
      const beside = running.find((other) => other.queue === queue && events[other.n].key === event.key);
      // A run that has outlasted its lock shows that its consumer stalled, which promise 9 names as a limit.
      if (beside) fail('overlapping', { beside: beside.n, whichHadRunMs: atMs - beside.atMs });
      running.push(run);
    }
  }
  return verdict;
}

/** Takes one queue's events as they arrive, and says of each whether nothing that had to follow it came first. */
function orderJudge(transactions) {
  const latestEmit = new Map();
  const latestInTransaction = new Map();
  return ({ key, transaction }, n) => {
    if (key === null) return true;
    const { emittedAt, committedAt } = transactions[transaction];
    const place = `${transaction} ${key}`;
    const otherEmit = latestEmit.get(key) ?? -1;
    const sibling = latestInTransaction.get(place) ?? -1;
    latestEmit.set(key, Math.max(otherEmit, emittedAt));
    latestInTransaction.set(place, Math.max(sibling, n));
    return otherEmit < committedAt && sibling <= n;
  };
}
