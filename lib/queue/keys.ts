import { QueueKeys } from 'bullmq/dist/cjs/classes/queue-keys.js';

/** One of BullMQ's keys for a queue, such as `wait`; with '' the prefix of its jobs' keys. */
export function queueKey(prefix: string, queue: string, name: string): string {
  return new QueueKeys(prefix).toKey(queue, name);
}

/** It holds the prefix and the queue's name, so on Redis Cluster their hash tag puts it in the queue's slot. */
export function receiptKey(prefix: string, outboxId: string, queue: string): string {
  return `${prefix}:outdeck:${outboxId}:${queue}:receipt`;
}

export function markerKey(prefix: string, outboxId: string): string {
  return `${prefix}:outdeck:${outboxId}:marker`;
}
