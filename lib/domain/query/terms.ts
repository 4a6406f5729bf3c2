import { isOutdeckError, OutdeckError } from '../errors';
import type { Pattern } from '../patterns';
import type { PayloadPath } from '../payloads/paths';
import {
  type Cause,
  type Progress,
  places,
  progresses,
  type State,
  type Status,
  type StoredPlace,
  statusOf,
  timedPlaces,
} from '../states';
import type { Moment } from './times';

export const MAX_QUERY_LENGTH = 4_000;

/** Every field, with the words that suggestions and help show for it. */
export const queryFields = {
  state: 'pending, stuck, sent or discarded',
  cause: 'why it is stuck: failed, blocked, overdue or consumer',
  waiting: 'what a pending message waits for: due, turn, scheduled or retrying',
  progress: "how far a sent message's job has got: waiting, running or done",
  topic: 'a topic, such as order-*',
  queue: 'a queue, or several: a,b',
  key: 'the ordering key',
  tenant: 'the tenant',
  after: 'committed after: 2h, or 2027-01-01T10:00Z',
  before: 'committed before: 2h, or 2027-01-01T10:00Z',
  payload: 'a value in the payload: payload.orderId:93',
  error: 'words in the last error',
  group: 'exactly this group of errors',
  id: 'a message id',
  event: 'an event id or a job id',
  chain: 'a message or event id, for all its causes and effects',
} as const;
export type QueryField = keyof typeof queryFields;

export const nameFields = ['topic', 'queue', 'key', 'tenant'] as const;
export type NameField = (typeof nameFields)[number];

/** A condition holds when any one of its values fits. */
export type Condition =
  | { field: 'state'; values: State[] }
  | { field: 'cause'; values: Cause[] }
  | { field: 'waiting'; values: Status['waiting'][] }
  | { field: 'progress'; values: Progress[] }
  | { field: NameField; patterns: Pattern[] }
  | { field: 'error'; patterns: Pattern[] }
  | { field: 'group'; values: string[] }
  | { field: 'payload'; path: PayloadPath; patterns: Pattern[] }
  | { field: 'after' | 'before'; moment: Moment }
  /** The chains that these messages and events belong to. */
  | { field: 'chain'; ids: string[]; events: string[] }
  /** `id:`, `event:` and bare words, which may be any of the three. */
  | { field: 'identity'; ids: string[]; events: string[]; keys: Pattern[] };

/** Where something lies in the query's text. `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

export type Term = Condition & Span & { negated: boolean };

/** A message matches when every term holds. No terms match everything. */
export interface Query {
  text: string;
  terms: Term[];
}

export function termsOn<Field extends Term['field']>(query: Query, ...fields: Field[]): (Term & { field: Field })[] {
  return query.terms.filter((term): term is Term & { field: Field } => fields.includes(term.field as Field));
}

export function withoutFields(query: Query, ...fields: Term['field'][]): Query {
  return { ...query, terms: query.terms.filter((term) => !fields.includes(term.field)) };
}

export function withCondition(query: Query, condition: Condition): Query {
  return { ...query, terms: [...query.terms, { ...condition, negated: false, start: 0, end: 0 }] };
}

export const statusFields = ['state', 'cause', 'waiting', 'progress'] as const;

/** Choosing a state replaces the terms on these fields, which would leave the other states empty. */
export const tabFields = [...statusFields, 'group'] as const;

export function allowsStatus(query: Query, status: Status, progress: Progress | null = null): boolean {
  const fields = { ...status, progress };
  return termsOn(query, ...statusFields).every(
    (term) => term.values.some((value) => value === fields[term.field]) !== term.negated,
  );
}

/** How far the job of a sent match can have got. */
export function allowedProgress(query: Query): Progress[] {
  return progresses.filter((progress) => allowsStatus(query, statusOf('sent'), progress));
}

/** Whether some sent messages match and others do not, by their progress. */
export function restrictsProgress(query: Query): boolean {
  const { length } = allowedProgress(query);
  return length > 0 && length < progresses.length;
}

/** The places where a match can be while it is not overdue, and those where it can be once it is. */
export type AllowedPlaces = Record<'onTime' | 'overdue', StoredPlace[]>;

export function allowedPlaces(query: Query): AllowedPlaces {
  return {
    onTime: places.filter((place) =>
      place === 'sent' ? allowedProgress(query).length > 0 : allowsStatus(query, statusOf(place)),
    ),
    overdue: timedPlaces.filter((place) => allowsStatus(query, statusOf(place, true))),
  };
}

/** Every status that a match can have. */
export function allowedStatuses(query: Query): Status[] {
  const { onTime, overdue } = allowedPlaces(query);
  return [...onTime.map((place) => statusOf(place)), ...overdue.map((place) => statusOf(place, true))];
}

export function restrictsStatus(query: Query): boolean {
  return allowedStatuses(query).length < places.length + timedPlaces.length || restrictsProgress(query);
}

/** The causes that a query asks for by name. */
export function namedCauses(query: Query): Cause[] {
  return termsOn(query, 'cause').flatMap((term) => (term.negated ? [] : term.values));
}

/** What is wrong with a query, where, and how to fix it. It is the `detail` of a BAD_QUERY error. */
export interface QueryProblem extends Span {
  problem: string;
  hint: string;
}

export function badQuery({ start, end }: Span, problem: string, hint: string): OutdeckError {
  return new OutdeckError('BAD_QUERY', `${problem} ${hint}`, { start, end, problem, hint });
}

export function queryProblemOf(error: unknown): QueryProblem | undefined {
  return isOutdeckError(error, 'BAD_QUERY') ? (error.detail as QueryProblem | undefined) : undefined;
}
