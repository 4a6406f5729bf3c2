// The judge of a fault run. It imports nothing, and knows only what producers did and what consumers received.

const EXAMPLES = 5;

/**
 * `transactions[t]` is `{committed, emittedAt, committedAt}`. The two times come from one counter, read before the
 * first emit was sent and after the commit was acknowledged, so `committedAt < emittedAt` proves "committed before".
 * `events[n]` is `{transaction, id, topic, key, queues}`, numbered in the order of emitting within a transaction.
 * `received` maps each queue to its jobs `{n, id, name}` in the order of processing.
 */
export function check({ transactions, events, received }) {
  const verdict = { committed: 0, delivered: 0, lost: 0, invented: 0, duplicated: 0, outOfOrder: 0, examples: [] };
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

  events.forEach((event, n) => {
    if (!transactions[event.transaction].committed) return;
    verdict.committed++;
    for (const queue of event.queues) if (!seen.get(queue)?.has(n)) fail('lost', queue, n);
  });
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
    return otherEmit < committedAt && sibling < n;
  };
}
