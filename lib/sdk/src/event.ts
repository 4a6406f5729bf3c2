import { OutdeckSdkError } from './errors.js';
import { type RawJson, serialize } from './json.js';
import { check, type Topic } from './topic.js';
import { traceHeaders } from './trace.js';

/** Database ids are often numbers. They are stored as their digits. */
type Identifier = string | number | bigint;

export interface OutboxEvent<Of extends Topic | string = Topic | string> {
  topic: Of;
  payload: Of extends Topic<infer Input, unknown> ? Input | RawJson : unknown;
  /** Events that share a key reach each queue in the order in which they were committed. */
  key?: Identifier | null | undefined;
  tenant?: Identifier | null | undefined;
  headers?: Readonly<Record<string, string | undefined>> | null | undefined;
  /** Holds the event back until then. */
  sendAt?: Date | null | undefined;
  /** A repeat with the same topic, tenant and idempotency key adds nothing and gives the first event's id. */
  idempotencyKey?: Identifier | null | undefined;
}

/** The arguments of outdeck.enqueue, as text. */
export interface EventRow {
  topic: string;
  payload: string;
  key: string | null;
  tenant: string | null;
  headers: string | null;
  send_at: string | null;
  idempotency_key: string | null;
}

const FIELDS = ['topic', 'payload', 'key', 'tenant', 'headers', 'sendAt', 'idempotencyKey'];
/** Postgres refuses NUL, and UTF-8 would turn half a surrogate pair into another character. */
const UNSTORABLE = /[\0\p{Surrogate}]/u;

function refuse(problem: string): never {
  throw new OutdeckSdkError('BAD_EVENT', problem);
}

function text(field: string, value: unknown): string {
  if (typeof value !== 'string') refuse(`The event's ${field} must be a string, and is of type ${typeof value}.`);
  if (UNSTORABLE.test(value)) refuse(`The event's ${field} holds a NUL character or half a surrogate pair.`);
  return value;
}

function identifier(field: string, value: unknown): string | null {
  if (value === undefined || value === null) return null;
  return typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : text(field, value);
}

function headersText(given: OutboxEvent['headers']): string | null {
  if (Object.prototype.toString.call(given ?? {}) !== '[object Object]')
    refuse(`The event's headers must be a plain object of strings.`);
  const own = Object.entries(given ?? {}).filter(([, value]) => value !== undefined);
  for (const [name, value] of own) text(`header "${text('header name', name)}"`, value);
  const all = given?.traceparent ? own : [...Object.entries(traceHeaders()), ...own];
  return all.length > 0 ? JSON.stringify(Object.fromEntries(all)) : null;
}

function sendAtText(sendAt: unknown): string | null {
  if (sendAt === undefined || sendAt === null) return null;
  const valid = Object.prototype.toString.call(sendAt) === '[object Date]' && !Number.isNaN(Number(sendAt));
  return valid ? (sendAt as Date).toISOString() : refuse(`The event's sendAt must be a valid Date.`);
}

function toRow(event: OutboxEvent): EventRow {
  if (typeof event !== 'object' || event === null || Array.isArray(event))
    refuse('An event is an object such as { topic, payload }. For an array of them, use emitMany.');
  const unknown = Object.keys(event).find((field) => !FIELDS.includes(field));
  if (unknown) refuse(`An event has no field "${unknown}". Its fields are ${FIELDS.join(', ')}.`);
  const topic = text('topic', typeof event.topic === 'object' ? event.topic?.name : event.topic);
  if (topic.trim() === '') refuse(`The event's topic is empty.`);
  return {
    topic,
    payload: serialize(event.payload),
    key: identifier('key', event.key),
    tenant: identifier('tenant', event.tenant),
    headers: headersText(event.headers),
    send_at: sendAtText(event.sendAt),
    idempotency_key: identifier('idempotencyKey', event.idempotencyKey),
  };
}

export interface ReadEvents {
  rows: EventRow[];
  /** The checks of asynchronous schemas that have not finished. */
  checks: Promise<unknown>[];
}

/** Reads the events and the active trace at once, and checks each payload as its consumer will see it. */
export function readEvents(events: readonly OutboxEvent[]): ReadEvents {
  if (!Array.isArray(events)) refuse('emitMany takes an array of events.');
  const read = Array.from(events, (event: OutboxEvent) => ({ row: toRow(event), topic: event.topic }));
  const checks: Promise<unknown>[] = [];
  for (const { row, topic } of read) {
    const verdict =
      typeof topic === 'object' && topic.schema && check(topic.name, topic.schema, JSON.parse(row.payload));
    if (!(verdict instanceof Promise)) continue;
    // It is awaited later, or never if something else fails first.
    verdict.catch(() => {});
    checks.push(verdict);
  }
  return { rows: read.map(({ row }) => row), checks };
}
