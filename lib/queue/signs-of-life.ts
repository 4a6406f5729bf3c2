import { masterNodes, unlessRefused } from './health-server';
import type { QueueServer } from './server';

// A live BullMQ worker shows in two ways, also while it gets no job: by the name of its connection, and by its queue's
// key `stalled-check`.

/** How many connections have each name, without the suffix that names one worker. */
export type Clients = Map<string, number>;

/** Undefined where CLIENT LIST is not allowed. */
export function countClients(server: QueueServer): Promise<Clients | undefined> {
  return server.use(async (client) => {
    const lists = await unlessRefused(Promise.all(masterNodes(client).map((node) => node.client('LIST'))));
    if (!lists) return undefined;
    const counts: Clients = new Map();
    for (const [, name = '', db] of lists.join('\n').matchAll(/ name=(\S+?)(?::w:\S*)? .*? db=(\d+) /g))
      if (Number(db) === server.target.options.db) counts.set(name, (counts.get(name) ?? 0) + 1);
    return counts;
  });
}

/** How many consumers of the queue are connected under each prefix. */
export function consumersByPrefix(clients: Clients, queue: string): Map<string, number> {
  // Node's workers put the queue into their client's name in base64. Those of Python, Elixir and .NET put it in as it is.
  const endings = [`:${Buffer.from(queue).toString('base64')}`, `:${queue}`];
  const counts = new Map<string, number>();
  for (const [name, count] of clients) {
    const ending = endings.find((one) => name.endsWith(one));
    const prefix = ending && name.slice(0, -ending.length);
    if (prefix) counts.set(prefix, (counts.get(prefix) ?? 0) + count);
  }
  return counts;
}

/** BullMQ's default time between two checks for stalled jobs, and the time between two health checks. */
const LONGEST_GAP_MS = 30_000 + 15_000;
const lastSeen = new WeakMap<QueueServer, Map<string, number>>();

/**
 * Whether `stalled-check` exists, or did when this process looked a moment ago. The key expires just as the worker's
 * next check is due, and a check that still finds it does not renew it. So a live worker's key is often missing.
 */
export function hasCheckedLately(server: QueueServer, prefix: string, queue: string, hasKey: boolean): boolean {
  const seen = lastSeen.get(server) ?? new Map<string, number>();
  lastSeen.set(server, seen);
  const name = `${prefix}:${queue}`;
  if (hasKey) seen.set(name, Date.now());
  else if (Date.now() - (seen.get(name) ?? 0) > LONGEST_GAP_MS) seen.delete(name);
  return seen.has(name);
}
