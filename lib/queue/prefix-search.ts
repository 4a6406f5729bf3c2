import { masterNodes, unlessRefused } from './health-server';
import { queueKey } from './keys';
import type { QueueServer } from './server';
import { consumersByPrefix, countClients, hasCheckedLately } from './signs-of-life';

/** Every live BullMQ worker sets this key of its queue, also while it gets no job. */
const CONSUMER_KEY = /^(.*):([^:]+):stalled-check$/s;
const MARKER_KEY = /^(.*):outdeck:([^:]+):marker$/s;
/** A glob has no alternatives. This one fits "stalled-check" and "marker", and little else. */
const EITHER_KEY = '*:[sm][ta][ar][lk][le][er]*';
/** These are tried at once, however long the scan takes. */
const COMMON_PREFIXES = ['bull', '{bull}'];
const KEYS_PER_SCAN = 5_000;
const SLICE_MS = 500;
/** After each slice the scan rests for this many times as long, which bounds its share of Redis's time. */
const REST = 10;

/**
 * Finds consumers that listen for a queue under another key prefix. That takes a scan of Redis, so it runs only for
 * queues that nobody consumes, and in a large Redis each call goes on where the last one stopped.
 */
export class PrefixSearch {
  private readonly cursors = new Map<string, string>();
  /** By queue, the prefixes under which the scan has met a consumer. */
  private readonly candidates = new Map<string, Set<string>>();
  /** By prefix, the outboxes that relay to it. */
  private readonly outboxes = new Map<string, Set<string>>();
  private restUntil = 0;

  /** `unattended` gives, by queue, since when a job has waited. The answer has a prefix for some of those queues. */
  async find(server: QueueServer, outboxId: string, unattended: Map<string, Date>): Promise<Map<string, string>> {
    const found = new Map<string, string>();
    for (const queue of this.candidates.keys()) if (!unattended.has(queue)) this.candidates.delete(queue);
    if (unattended.size === 0) return found;
    if (Date.now() >= this.restUntil) await this.scan(server, unattended);
    const clients = (await countClients(server)) ?? new Map();
    const tries = [...unattended].flatMap(([queue, since]) => {
      const connected = consumersByPrefix(clients, queue);
      const prefixes = new Set([...COMMON_PREFIXES, ...connected.keys(), ...(this.candidates.get(queue) ?? [])]);
      return [...prefixes].map(async (prefix) => {
        const isOfAnotherOutbox = this.outboxes.get(prefix)?.has(outboxId) === false;
        if (prefix === server.prefixOf(queue) || isOfAnotherOutbox) return;
        if (!(await isListening(server, prefix, queue, connected.has(prefix)))) return;
        if (!(await hasHadJobs(server, prefix, queue, since))) found.set(queue, prefix);
      });
    });
    await Promise.all(tries);
    return found;
  }

  private async scan(server: QueueServer, wanted: Map<string, Date>): Promise<void> {
    const startedAt = Date.now();
    await server.use((client) =>
      Promise.all(
        masterNodes(client).map(async (node) => {
          const address = `${node.options.host}:${node.options.port}`;
          let cursor = this.cursors.get(address) ?? '0';
          do {
            const reply = await unlessRefused(node.scan(cursor, 'MATCH', EITHER_KEY, 'COUNT', KEYS_PER_SCAN));
            for (const key of reply?.[1] ?? []) this.note(key, wanted);
            cursor = reply?.[0] ?? '0';
          } while (cursor !== '0' && Date.now() - startedAt < SLICE_MS);
          this.cursors.set(address, cursor);
        }),
      ),
    );
    this.restUntil = Date.now() + Math.min(Date.now() - startedAt, SLICE_MS) * REST;
  }

  private note(key: string, wanted: Map<string, Date>): void {
    const [, prefix = '', queue = ''] = CONSUMER_KEY.exec(key) ?? [];
    if (wanted.has(queue)) this.candidates.set(queue, new Set(this.candidates.get(queue)).add(prefix));
    const [, owned = '', outboxId] = MARKER_KEY.exec(key) ?? [];
    if (outboxId) this.outboxes.set(owned, new Set(this.outboxes.get(owned)).add(outboxId));
  }
}

async function isListening(server: QueueServer, prefix: string, queue: string, isConnected: boolean): Promise<boolean> {
  const has = async (key: string): Promise<boolean> =>
    (await server.use((client) => unlessRefused(client.exists(queueKey(prefix, queue, key))))) === 1;
  // Any program may give its connection a name like a consumer's, but only BullMQ makes the key `meta`.
  return hasCheckedLately(server, prefix, queue, await has('stalled-check')) || (isConnected && (await has('meta')));
}

/** A consumer that has had jobs of its own since ours began to wait serves another application or environment. */
async function hasHadJobs(server: QueueServer, prefix: string, queue: string, since: Date): Promise<boolean> {
  const events = await server.use((client) =>
    unlessRefused(client.xrange(queueKey(prefix, queue, 'events'), Number(since), '+', 'COUNT', 1)),
  );
  // Where its events may not be read, nothing says that it waits in vain.
  return events?.length !== 0;
}
