import type { Pattern } from '../patterns';
import type { PayloadPath } from '../payloads/paths';
import type { Cause, State } from '../states';
import type { Moment } from './times';

export const MAX_QUERY_LENGTH = 4_000;

/** Every field, with the words that suggestions and help show for it. */
export const queryFields = {
  state: 'pending, stuck, sent or discarded',
  cause: 'why it is stuck: failed, blocked, overdue or consumer',
  waiting: 'what a pending message waits for: due, scheduled or retrying',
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
} as const;
export type QueryField = keyof typeof queryFields;

export const waits = ['due', 'scheduled', 'retrying'] as const;
export type Wait = (typeof waits)[number];

export const nameFields = ['topic', 'queue', 'key', 'tenant'] as const;
export type NameField = (typeof nameFields)[number];

/** A condition holds when any one of its values fits. */
export type Condition =
  | { field: 'state'; values: State[] }
  | { field: 'cause'; values: Cause[] }
  | { field: 'waiting'; values: Wait[] }
  | { field: NameField; patterns: Pattern[] }
  | { field: 'error'; patterns: Pattern[] }
  | { field: 'group'; values: string[] }
  | { field: 'payload'; path: PayloadPath; patterns: Pattern[] }
  | { field: 'after' | 'before'; moment: Moment }
  /** `id:`, `event:` and bare words, which may be any of the three. */
  | { field: 'identity'; ids: string[]; events: string[]; keys: Pattern[] };

/** Where something stands in the query's text. `end` is exclusive. */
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
