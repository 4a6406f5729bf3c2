import { plural } from './format';

export interface QueueName {
  prefix: string;
  queue: string;
}

/** A stream of events or a hash of the ledger, in Redis. Each has entries of many jobs, with their results and errors. */
export interface JobLog extends QueueName {
  key: string;
  isStream: boolean;
  hasOwnJobs?: boolean;
}

export interface Holders {
  /** How many messages hold the value itself, and how many only a longer name that contains it. */
  exact: number;
  longer: number;
  /** The word that tells each of those names from the value, such as `mary.` or `-eu`. */
  words: string[];
}

/** What an erasure keeps until it ends. */
export interface Erasing {
  query: string;
  /** The event up to which it has looked for messages that were made after the preview. Null once that is done. */
  checkedTo?: string | null;
  /** Those messages and the ones whose jobs were running, and how often they have been tried again. */
  left: string[];
  tries: number;
  /** The stage that follows the messages, and how far it has got. */
  stage?: string | undefined;
  cursor: string;
  /** For each of the query's values, what it has found of it in other messages. */
  holders: Holders[];
  /** The prefixes whose keys in Redis it looks through. */
  prefixes?: string[];
  /** Those that are still to be cleared. */
  logs: JobLog[];
}

export type UnreachedCode = keyof typeof wording;

/** What an erasure leaves. `names` are a few message ids, run ids or tables, and never hold an erased value. */
export type Unreached = Partial<Record<UnreachedCode, { count: number; names: string[] }>>;

/** An erasure stops counting the other messages that hold a value when it has found this many. */
export const MAX_OTHER_MESSAGES = 100;
const MAX_NAMES = 10;
const MAX_LONGER = { messages: 10_000, words: 100 };

export const NO_HOLDERS: Holders = { exact: 0, longer: 0, words: [] };

const hasTooManyLonger = ({ longer, words }: Holders): boolean =>
  longer >= MAX_LONGER.messages || words.length >= MAX_LONGER.words;

/** Whether looking at further messages would change nothing. */
export const isCounted = (holders: Holders): boolean =>
  holders.exact >= MAX_OTHER_MESSAGES || hasTooManyLonger(holders);

/** Where the search stopped early, a later message may hold the value itself. */
export const isShared = (holders: Holders): boolean => holders.exact > 0 || hasTooManyLonger(holders);

/** Counts one more message, by its `ErasedValue.placesIn`. */
export function withHolder(holders: Holders, places: string[][]): Holders {
  if (places.length === 0) return holders;
  if (places.some((words) => words.length === 0)) return { ...holders, exact: holders.exact + 1 };
  const words = new Set([...holders.words, ...places.filter((joined) => joined.length === 1).flat()]);
  // Of two words only one makes the name, and the other may be joined to the value itself elsewhere. It is the one that
  // is also met alone, as `-eu` is in tenant-acme-eu, or else the first, as in mary.ada@example.com.csv.
  for (const [first = '', second = first] of places) if (!words.has(second)) words.add(first);
  return { ...holders, longer: holders.longer + 1, words: [...words].slice(0, MAX_LONGER.words) };
}

const wording = {
  'running-jobs': (count: number, ids: string) =>
    `A consumer was running the job of ${plural(count, 'message')}. Once that has ended, erase again: id:${ids}`,
  'captured-rows': (count: number) =>
    `A value of the query is in ${count >= MAX_OTHER_MESSAGES ? 'at least ' : ''}${plural(count, 'row')} that an attached table's trigger had copied and no worker had taken. Once this erasure is done, erase again.`,
  'other-messages': (count: number, ids: string) =>
    `A value of the query is also in ${count >= MAX_OTHER_MESSAGES ? 'at least ' : ''}${plural(count, 'message')} that did not match. To see which, search for id:${ids}`,
  'other-keys': (count: number) => `A value is in ${plural(count, 'idempotency key')} of other events.`,
  'other-jobs': (count: number) =>
    `A value is in ${plural(count, 'place')} in Redis that other producers or another copy of this outbox wrote.`,
  'other-erasures': (_: number, ids: string) =>
    `Another erasure holds a value until it ends. Finish or cancel run ${ids}.`,
  names: (count: number) => `A value is in the name of a queue, route, paused tenant or person (${count} in all).`,
  statistics: (count: number) =>
    `This role may not renew Postgres's statistics of ${plural(count, 'table')}, which hold samples of rows. Erase again as the schema's owner.`,
  'attached-tables': (_: number, tables: string) =>
    `Attached tables keep their own rows, and rows that are not handed over yet will still be sent: ${tables}.`,
  elsewhere: () =>
    "Backups, Redis's files, logs, exports, alerts that were sent, other producers' jobs and what consumers have stored are outside the outbox. An inbox keeps only event ids.",
};

export function withUnreached(all: Unreached, code: UnreachedCode, count: number, names: string[] = []): Unreached {
  const before = all[code] ?? { count: 0, names: [] };
  const after = { count: before.count + count, names: [...before.names, ...names].slice(0, MAX_NAMES) };
  return count > 0 ? { ...all, [code]: after } : all;
}

export function explainUnreached(unreached: Unreached): { code: string; count: number; message: string }[] {
  const all: Unreached = { ...unreached, elsewhere: { count: 0, names: [] } };
  return (Object.keys(wording) as UnreachedCode[]).flatMap((code) => {
    const found = all[code];
    return found ? { code, count: found.count, message: wording[code](found.count, found.names.join()) } : [];
  });
}
