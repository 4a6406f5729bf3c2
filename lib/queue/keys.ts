/** Says which receipt and ledger in Redis are a lane's. */
export interface LaneName {
  outboxId: string;
  queue: string;
  /** The run of Postgres that the receipt belongs to. Null for a receipt that version 0.1.0 wrote. */
  server: string | null;
  /** BullMQ's key prefix for this queue, where a route has given it one of its own. */
  prefix?: string | null;
}

/** One of BullMQ's keys for a queue, such as `wait`; with '' the prefix of its jobs' keys. */
export function queueKey(prefix: string, queue: string, name: string): string {
  return `${prefix}:${queue}:${name}`;
}

/** BullMQ scores a delayed job by its time, and keeps the low bits for the order within a millisecond. */
export const DELAYED_SCORES_PER_MS = 4096;

/** It holds the prefix and the queue's name, so on Redis Cluster their hash tag puts it in the queue's slot. */
export function receiptKey(outboxPrefix: string, { outboxId, queue, server, prefix }: LaneName): string {
  return `${prefix ?? outboxPrefix}:outdeck:${outboxId}:${queue}:receipt${server ? `:${server}` : ''}`;
}

/** Consumers write to it, so it lies among the queue's own keys. Every job names it twice, so it is short. */
export function ledgerKey(outboxPrefix: string, { outboxId, queue, prefix }: LaneName): string {
  return queueKey(prefix ?? outboxPrefix, queue, `outdeck:${outboxId.slice(0, 8)}`);
}

/**
 * A key that never exists. Redis Cluster refuses a script that declares it beside another key while their slot is
 * being moved. Without that, the script would take the keys that are on the other node for lost.
 */
export function slotGuardKey(prefix: string, queue: string): string {
  return queueKey(prefix, queue, 'outdeck:absent');
}

export function markerKey(prefix: string, outboxId: string): string {
  return `${prefix}:outdeck:${outboxId}:marker`;
}

export function databasesKey(prefix: string, outboxId: string): string {
  return `${prefix}:outdeck:${outboxId}:databases`;
}
