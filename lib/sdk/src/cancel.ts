import type { Client, PrismaRoot } from './clients.js';
import { write } from './emit.js';
import { OutdeckSdkError } from './errors.js';
import { eventIdText, type Identifier, identifier, topicName } from './event.js';
import type { ArrayStep } from './prisma-array.js';
import { type Statement, sql } from './statement.js';
import type { Topic } from './topic.js';

/** An event's id, or the topic, idempotency key and tenant that it was emitted with. */
export type CancelTarget =
  | string
  | { eventId: string }
  | { topic: Topic | string; idempotencyKey: Identifier; tenant?: Identifier | null | undefined };

/** `cancelled`: it will never run. `too-late`: it is due or sent, and nothing was changed. */
export type CancelResult = 'cancelled' | 'too-late' | 'not-found';

function refuseTarget(): never {
  throw new OutdeckSdkError(
    'BAD_ARGUMENT',
    'cancel takes { topic, idempotencyKey } with an optional tenant, or { eventId }, and no other field.',
  );
}

function cancelStatement(given: CancelTarget): Statement {
  const target = typeof given === 'string' ? { eventId: given } : given;
  if (typeof target !== 'object' || target === null) refuseTarget();
  // A misspelt tenant would otherwise give `not-found`, or cancel the event that has none.
  const fields = 'eventId' in target ? ['eventId'] : ['topic', 'idempotencyKey', 'tenant'];
  if (Object.keys(target).some((field) => !fields.includes(field))) refuseTarget();
  if ('eventId' in target) {
    const id = eventIdText('id', target.eventId) ?? refuseTarget();
    return sql`SELECT outdeck.cancel_event(${id}::text::uuid) AS result`;
  }
  const key = identifier('idempotencyKey', target.idempotencyKey) || refuseTarget();
  const [topic, tenant] = [topicName(target.topic), identifier('tenant', target.tenant)];
  return sql`SELECT outdeck.cancel(${topic}::text, ${key}::text, ${tenant}::text) AS result`;
}

/** Calls off an event that is not due yet, on all its queues and in your transaction. That frees its idempotency key. */
export function cancel(prisma: PrismaRoot, target: CancelTarget): ArrayStep<CancelResult>;
export function cancel(tx: Client, target: CancelTarget): Promise<CancelResult>;
export function cancel(client: Client, target: CancelTarget): Promise<CancelResult> {
  return write(
    'cancel',
    client,
    () => ({ statement: cancelStatement(target), rowCount: 1, checks: [] }),
    ([row]: { result: CancelResult }[]) => row?.result as CancelResult,
  );
}
