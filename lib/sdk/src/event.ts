import { OutdeckSdkError } from './errors.js';
import { type RawJson, serialize } from './json.js';
import { check, type JobSettings, type Topic } from './topic.js';
import { traceHeaders } from './trace.js';

/** Database ids are often numbers. They are stored as their digits. */
export type Identifier = string | number | bigint;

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
  /** Always adds the event, and cancels the one with its idempotency key if that is not due yet. */
  replace?: boolean | null | undefined;
  /** Each setting wins over the topic's and the route's. */
  job?: JobSettings | null | undefined;
  /** The id of the event that led to this one. In an inbox handler's transaction, it is the handled event by default. */
  causedBy?: string | null | undefined;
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
  // These are left out where they are not used, so they add nothing to a batch's JSON.
  job?: string | undefined;
  caused_by?: string | undefined;
  replace?: 'true' | undefined;
}

const FIELDS = [
  'topic',
  'payload',
  'key',
  'tenant',
  'headers',
  'sendAt',
  'idempotencyKey',
  'replace',
  'job',
  'causedBy',
];
const JOB_FIELDS = ['name', 'priority', 'attempts', 'backoff'];
/** Where the options of BullMQ's `queue.add` go that are not a job's settings here. */
const ELSEWHERE = new Map([
  ['delay', "Use the event's sendAt."],
  ['jobId', "Use the event's idempotencyKey."],
  ['deduplication', "Use the event's idempotencyKey and replace."],
  ['removeOnComplete', 'Set it on the route or on the consumer.'],
  ['removeOnFail', 'Set it on the route or on the consumer.'],
]);
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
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

export function identifier(field: string, value: unknown): string | null {
  if (value === undefined || value === null) return null;
  return typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : text(field, value);
}

export function eventIdText(field: string, value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === 'string' && UUID.test(value)) return value;
  refuse(`The event's ${field} must be a UUID, as emit and eventOf(job).id give it.`);
}

export function topicName(topic: Topic | string): string {
  const name = text('topic', typeof topic === 'object' ? topic?.name : topic);
  return name.trim() === '' ? refuse(`The event's topic is empty.`) : name;
}

const isPlainObject = (value: unknown): boolean => Object.prototype.toString.call(value) === '[object Object]';

/** Postgres checks the ranges. This refuses what JSON would drop or change on the way there. */
function jobText({ topic, job }: OutboxEvent): string | undefined {
  const ofTopic = typeof topic === 'object' ? topic.job : undefined;
  if (job === undefined && ofTopic === undefined) return undefined;
  if (!isPlainObject(job ?? {})) refuse(`The event's job must be an object, such as { attempts: 5 }.`);
  const settings = [...Object.entries(ofTopic ?? {}), ...Object.entries(job ?? {})].filter(
    ([, value]) => value !== undefined,
  );
  const [unknown] = settings.find(([field]) => !JOB_FIELDS.includes(field)) ?? [];
  if (unknown !== undefined)
    refuse(`An event's job has no "${unknown}". ${ELSEWHERE.get(unknown) ?? `It takes ${JOB_FIELDS.join(', ')}.`}`);
  return JSON.stringify(Object.fromEntries(settings), (field, value: unknown) => {
    if (typeof value === 'string') return text(`job ${field}`, value);
    if (value === undefined || typeof value === 'object' || Number.isFinite(value)) return value;
    refuse(`The event's job ${field} cannot be ${typeof value === 'number' ? value : `a ${typeof value}`}.`);
  });
}

function replaceText({ replace, idempotencyKey }: OutboxEvent): 'true' | undefined {
  if (typeof (replace ?? false) !== 'boolean') refuse(`The event's replace must be true or false.`);
  if (replace && (idempotencyKey ?? '') === '') refuse('replace needs the idempotencyKey of the event to replace.');
  return replace ? 'true' : undefined;
}

function headersText(given: OutboxEvent['headers']): string | null {
  if (!isPlainObject(given ?? {})) refuse(`The event's headers must be a plain object of strings.`);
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
  return {
    topic: topicName(event.topic),
    payload: serialize(event.payload),
    key: identifier('key', event.key),
    tenant: identifier('tenant', event.tenant),
    headers: headersText(event.headers),
    send_at: sendAtText(event.sendAt),
    idempotency_key: identifier('idempotencyKey', event.idempotencyKey),
    job: jobText(event),
    caused_by: eventIdText('causedBy', event.causedBy),
    replace: replaceText(event),
  };
}

interface ReadEvents {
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
