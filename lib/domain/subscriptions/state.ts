import { Document, visit } from 'yaml';
import { durationText } from '../durations';
import type { Config } from '../outbox-settings';
import { DEFAULT_FINISH_WITHIN_SECONDS, type QueueSettings } from '../queue-settings';
import type { Policy } from '../retention';
import type { RouteSettings, RouteTable } from '../routes';
import { sizeText } from '../sizes';
import type { Change } from './changes';
import type { SubscriptionsFile } from './file';

export type QueueState = QueueSettings & { limit: number | null };

/** All that a file can set. */
export interface Subscriptions {
  routes: RouteTable;
  queues: Map<string, QueueState>;
  policy: Policy;
  config: Config;
}

export const PLAIN_QUEUE: QueueState = {
  ordered: false,
  onFailure: 'block',
  fair: false,
  finishWithinSeconds: DEFAULT_FINISH_WITHIN_SECONDS,
  limit: null,
};
const WEEK = 7 * 86_400;
const NEW_OUTBOX: Subscriptions = {
  routes: new Map(),
  queues: new Map(),
  policy: { keepSeconds: WEEK, rules: [] },
  config: { maxPayloadBytes: 8 << 20, idempotencyWindow: WEEK, overdueAfter: 60, keepCompletedJobs: 3_600 },
};

function filled<Value extends object>(
  base: Value,
  given: { [Key in keyof Value]?: Value[Key] | undefined } = {},
): Value {
  return { ...base, ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)) };
}

/** Each route and queue that the file names becomes what it says. The rest stays, or with `prune` is as in a new outbox. */
export function withFile(present: Subscriptions, file: SubscriptionsFile, prune: boolean): Subscriptions {
  const base = prune ? NEW_OUTBOX : present;
  const routes = new Map(base.routes);
  for (const [pattern, { options = {}, maxBytes = null, ...route }] of file.routes ?? [])
    routes.set(pattern, { ...route, options, maxBytes });
  const queues = new Map(base.queues);
  for (const [name, { finishWithin, limit, ...settings }] of file.queues ?? [])
    queues.set(name, filled(PLAIN_QUEUE, { ...settings, finishWithinSeconds: finishWithin, limit: limit || null }));
  const { keep = base.policy.keepSeconds, rules: given = new Map<string, number>() } = file.retention ?? {};
  const rules = [
    ...base.policy.rules.filter(({ pattern }) => !given.has(pattern)),
    ...[...given].map(([pattern, keepSeconds]) => ({ pattern, keepSeconds })),
  ];
  return { routes, queues, policy: { keepSeconds: keep, rules }, config: filled(base.config, file.config) };
}

// Below, each thing is given as a file has it: with what differs from the default, in the units that people type.

type Entry = Record<string, unknown>;
const duration = (seconds: number): string => durationText(seconds * 1_000);

function routeEntry({ queues, jobName, prefix, options, maxBytes }: RouteSettings): Entry {
  const hasOptions = Object.values(options).some((option) => option !== undefined);
  const size = maxBytes === null ? undefined : sizeText(maxBytes);
  return { queues: queues.toSorted(), jobName, prefix, options: hasOptions ? options : undefined, maxBytes: size };
}

function queueEntry({ ordered, onFailure, fair, finishWithinSeconds, limit }: QueueState): Entry | undefined {
  const entry = {
    ordered: ordered || undefined,
    onFailure: ordered && onFailure === 'skip' ? onFailure : undefined,
    fair: fair || undefined,
    finishWithin: finishWithinSeconds === DEFAULT_FINISH_WITHIN_SECONDS ? undefined : duration(finishWithinSeconds),
    limit: limit ?? undefined,
  };
  return Object.values(entry).some((value) => value !== undefined) ? entry : undefined;
}

function byName<Value, Shown>(values: Iterable<[string, Value]>, show: (value: Value) => Shown | undefined) {
  const sorted = [...values].sort(([a], [b]) => (a < b ? -1 : 1)).map(([name, value]) => [name, show(value)] as const);
  return new Map(sorted.filter((pair): pair is [string, Shown] => pair[1] !== undefined));
}

function entriesOf({ routes, queues, policy, config }: Subscriptions) {
  const rules = policy.rules.map(({ pattern, keepSeconds }): [string, number] => [pattern, keepSeconds]);
  return {
    routes: byName(routes, routeEntry),
    queues: byName(queues, queueEntry),
    retention: { keep: duration(policy.keepSeconds), rules: byName(rules, duration) },
    config: {
      maxPayloadBytes: sizeText(config.maxPayloadBytes),
      idempotencyWindow: duration(config.idempotencyWindow),
      overdueAfter: duration(config.overdueAfter),
      keepCompletedJobs: duration(config.keepCompletedJobs),
    },
  };
}

const HEADER = ' yaml-language-server: $schema=./node_modules/outdeck/docs/outdeck.schema.json';

/** The same text for the same state. Names such as `no` get quotes, for programs that read YAML 1.1. */
export function toYaml(state: Subscriptions): string {
  const document = new Document(entriesOf(state), { aliasDuplicateObjects: false, compat: 'yaml-1.1' });
  visit(document, {
    Seq: (_key, list) => void Object.assign(list, { flow: true }),
    Scalar(_key, scalar) {
      if (typeof scalar.value === 'string' && /^<<$|^[“”„‘’]|[\u00a0\p{C}\p{Zl}\p{Zp}]/u.test(scalar.value))
        scalar.type = 'QUOTE_DOUBLE';
    },
  });
  document.commentBefore = HEADER;
  return document.toString({ lineWidth: 0, flowCollectionPadding: false, doubleQuotedAsJSON: true });
}

/** An entry's values as text, by names such as `options.attempts`. */
function fieldsOf(value: unknown, name = ''): [string, string][] {
  if (value === undefined) return [];
  if (Array.isArray(value))
    return [[name, `[${value.map((item) => (/[\s,"]/.test(item) ? JSON.stringify(item) : item)).join(', ')}]`]];
  if (typeof value !== 'object') return [[name, String(value)]];
  const fields = Object.entries(value ?? {}).flatMap(([key, inner]) => fieldsOf(inner, name ? `${name}.${key}` : key));
  return fields.length > 0 ? fields : [[name, '{}']];
}

function changeOf(kind: Change['kind'], name: string | null, before?: Entry, after?: Entry): Change[] {
  const [from, to] = [new Map(fieldsOf(before)), new Map(fieldsOf(after))];
  const fields = [...new Set([...to.keys(), ...from.keys()])]
    .map((field) => ({ field, from: from.get(field) ?? null, to: to.get(field) ?? null }))
    .filter((field) => field.from !== field.to);
  if (fields.length === 0) return [];
  if (!before) return [{ kind, name, action: 'add', fields }];
  return [{ kind, name, action: after ? 'change' : 'remove', fields }];
}

export function changesBetween(before: Subscriptions, after: Subscriptions): Change[] {
  const [from, to] = [entriesOf(before), entriesOf(after)];
  const among = (kind: Change['kind'], a: Map<string, Entry>, b: Map<string, Entry>): Change[] =>
    [...new Set([...a.keys(), ...b.keys()])].sort().flatMap((name) => changeOf(kind, name, a.get(name), b.get(name)));
  const rulesOf = ({ retention }: typeof from): Map<string, Entry> => byName(retention.rules, (keep) => ({ keep }));
  return [
    ...among('route', from.routes, to.routes),
    ...among('queue', from.queues, to.queues),
    ...changeOf('retention', null, { keep: from.retention.keep }, { keep: to.retention.keep }),
    ...among('retention', rulesOf(from), rulesOf(to)),
    ...changeOf('config', null, from.config, to.config),
  ];
}
