import type { JobLog, QueueName } from '@/lib/domain/erasure';
import { describeError } from '@/lib/domain/errors';
import { parseJobId } from '@/lib/domain/jobs';
import { escapeGlob } from './find-queues';
import { masterNodes } from './health-server';
import { ledgerKey, queueKey } from './keys';
import { luaScript } from './script';
import type { QueueServer } from './server';

// What a job leaves in Redis can outlast its message and its queue's lane, so an erasure finds it by a scan of the keys.

const PAGE = 1_000;

export interface FoundJob extends QueueName {
  jobId: string;
}

export interface FoundKeys {
  /** The jobs whose ids have the form of ours. */
  jobs: FoundJob[];
  lines: (QueueName & { key: string })[];
  logs: JobLog[];
  next: string | null;
}

/** One page of the keys under some prefixes. `position` is '0' at first, and then the `next` of the page before. */
export function scanKeys(
  redis: QueueServer,
  outboxId: string,
  prefixes: string[],
  position: string,
): Promise<FoundKeys> {
  return redis.use(async (client) => {
    const nodes = masterNodes(client).toSorted(({ options: one }, { options: other }) =>
      `${one.host}:${one.port}`.localeCompare(`${other.host}:${other.port}`),
    );
    const scans = prefixes.flatMap((prefix) => nodes.map((node) => ({ prefix, node })));
    const [nth = '0', cursor = '0'] = position.split(':');
    const found: FoundKeys = { jobs: [], lines: [], logs: [], next: null };
    const scan = scans[Number(nth)];
    if (!scan) return found;

    const { prefix, node } = scan;
    const [after, keys] = await node.scan(cursor, 'MATCH', `${escapeGlob(prefix)}:*`, 'COUNT', PAGE);
    for (const key of keys) {
      const [queue = '', name = '', ...rest] = key.slice(prefix.length + 1).split(':');
      const ledger = ledgerKey(prefix, { outboxId, queue, server: null });
      const isStream = (name === 'events' && rest.length === 0) || key === `${ledger}:past-failures`;
      // On an ordered queue, a job's result lies in its gate until a worker has seen it.
      const hasResults = key.startsWith(`${ledger}:`) && key.endsWith(':processed');
      if (rest.length === 0 && parseJobId(name)) found.jobs.push({ prefix, queue, jobId: name });
      else if (key.startsWith(`${ledger}:key:`)) found.lines.push({ prefix, queue, key: rest.slice(2).join(':') });
      else if (isStream || hasResults || key === `${ledger}:failed`) found.logs.push({ prefix, queue, key, isStream });
    }
    return { ...found, next: after === '0' ? String(Number(nth) + 1) : `${nth}:${after}` };
  });
}

/** The fields of a job that its consumer writes, and those that its producer does. */
const RESULT_FIELDS = ['failedReason', 'stacktrace', 'returnvalue', 'progress'];
const EVENT_FIELDS = ['name', 'data', 'opts'];

export interface JobTexts {
  /** By field, and by index for the lines of its log. */
  results: [field: string, text: string][];
  /** Empty unless `withEvent` was given. */
  event: string;
  isFinished: boolean;
  /** Whether this outbox or a copy of it added the job. */
  isOwn: boolean;
}

const keyOf = ({ prefix, queue, jobId }: FoundJob): string => queueKey(prefix, queue, jobId);

export function readJobTexts(
  redis: QueueServer,
  outboxId: string,
  job: FoundJob,
  withEvent: boolean,
): Promise<JobTexts> {
  return redis.use(async (client) => {
    const [[finishedOn, parentKey, ...texts], log] = await Promise.all([
      client.hmget(keyOf(job), 'finishedOn', 'parentKey', ...RESULT_FIELDS, ...(withEvent ? EVENT_FIELDS : [])),
      client.lrange(`${keyOf(job)}:logs`, 0, -1),
    ]).catch((error: unknown): [string[], string[]] => {
      // Some other program's key may have a name like a job's.
      if (describeError(error).includes('WRONGTYPE')) return [[], []];
      throw error;
    });
    const results = RESULT_FIELDS.map((field, at): [string, string] => [field, texts[at] ?? '']);
    return {
      results: [...results, ...Object.entries(log)],
      event: texts.slice(RESULT_FIELDS.length).join('\n'),
      isFinished: Boolean(finishedOn),
      // The jobs of version 0.1.0 have no parent.
      isOwn:
        parentKey?.startsWith(ledgerKey(job.prefix, { outboxId, queue: job.queue, server: null })) ??
        /"outdeck":/.test(texts.at(-1) ?? ''),
    };
  });
}

const readKey = luaScript<string | null>(
  'outdeckEventKey',
  `
local isRead, key = pcall(function() return cjson.decode(redis.call('HGET', KEYS[1], 'opts')).outdeck.key end)
return isRead and key or false`,
);

/** The key of a job's event, for a job that has no message to tell it. */
export function readEventKey(redis: QueueServer, job: FoundJob): Promise<string | null> {
  return redis.use((client) => readKey(client, [keyOf(job)], []));
}

/** Whether a job has failed on an ordered queue, and its key's later jobs still wait for that to be recorded. */
export async function stopsLine(redis: QueueServer, outboxId: string, job: FoundJob): Promise<boolean> {
  const { prefix, queue, jobId } = job;
  const key = await readEventKey(redis, job);
  if (key === null) return false;
  const line = `${ledgerKey(prefix, { outboxId, queue, server: null })}:key:${key}`;
  const places = await redis.use((client) =>
    Promise.all([client.zscore(queueKey(prefix, queue, 'failed'), jobId), client.lpos(line, jobId)]),
  );
  return !places.includes(null);
}

const replace = luaScript<null>(
  'outdeckReplaceText',
  `
local key, field, before, after = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
if tonumber(field) then
  if redis.call('LINDEX', key .. ':logs', field) == before then redis.call('LSET', key .. ':logs', field, after) end
elseif redis.call('HGET', key, field) == before then redis.call('HSET', key, field, after) end`,
);

/** Replaces one of a job's `results`, or an entry in a hash of the ledger, unless it has changed since it was read. */
export async function replaceText(
  redis: QueueServer,
  owner: FoundJob | JobLog,
  [field, before]: [string, string],
  after: string,
): Promise<void> {
  await redis.use((client) => replace(client, ['key' in owner ? owner.key : keyOf(owner)], [field, before, after]));
}

export interface LogEntry {
  /** A stream's id for the entry, or a hash's field. */
  id: string;
  jobId: string;
  text: string;
}

/** The fields of an event in a stream that BullMQ fills with its own words and numbers. */
const OWN_FIELDS = new Set(['event', 'jobId', 'prev', 'delay', 'attemptsMade']);

function pairs(flat: string[]): [string, string][] {
  return flat.flatMap((name, at): [string, string][] => (at % 2 === 0 ? [[name, flat[at + 1] ?? '']] : []));
}

export function readLog(
  redis: QueueServer,
  log: JobLog,
  cursor: string,
): Promise<{ entries: LogEntry[]; next: string | null }> {
  return redis.use(async (client) => {
    if ((await client.type(log.key)) !== (log.isStream ? 'stream' : 'hash')) return { entries: [], next: null };
    if (!log.isStream) {
      const [next, flat] = await client.hscan(log.key, cursor, 'COUNT', PAGE);
      const entries = pairs(flat).map(([id, text]) => ({ id, jobId: id.slice(id.lastIndexOf(':') + 1), text }));
      return { entries, next: next === '0' ? null : next };
    }
    const page = await client.xrange(log.key, `(${cursor}`, '+', 'COUNT', PAGE);
    const entries = page.map(([id, flat]) => {
      const fields = pairs(flat);
      const text = fields.flatMap(([name, value]) => (OWN_FIELDS.has(name) ? [] : value)).join('\n');
      return { id, jobId: fields.find(([name]) => name === 'jobId')?.[1] ?? '', text };
    });
    return { entries, next: entries[PAGE - 1]?.id ?? null };
  });
}

const copyOf = (stream: JobLog): string => `${stream.key}:outdeck-copy`;

export async function deleteEntries(redis: QueueServer, stream: JobLog, ids: string[]): Promise<void> {
  // A copy that another erasure has begun would bring the entries back.
  await redis.use((client) =>
    client
      .multi()
      .xdel(stream.key, ...ids)
      .del(copyOf(stream))
      .exec(),
  );
}

const copyPage = luaScript<number>(
  'outdeckCompactStream',
  `
local call, stream, copy, count = redis.call, KEYS[1], KEYS[2], tonumber(ARGV[1])
-- A copy would lack the consumer groups. BullMQ makes none.
if call('EXISTS', stream) == 0 or #call('XINFO', 'GROUPS', stream) > 0 then return 1 end
local last = call('XREVRANGE', copy, '+', '-', 'COUNT', 1)[1]
local entries = call('XRANGE', stream, last and '(' .. last[1] or '-', '+', 'COUNT', count)
for _, entry in ipairs(entries) do call('XADD', copy, entry[1], unpack(entry[2])) end
call('EXPIRE', copy, 600)
if #entries == count then return 0 end
call('UNLINK', stream)
if call('PERSIST', copy) == 1 then call('RENAME', copy, stream) end
return 1`,
);

/**
 * XDEL only marks an entry, whose bytes stay in memory and in snapshots. So the stream is copied with the same ids, a
 * page a call, and the copy takes its place. Says whether that is done.
 */
export async function compactStream(redis: QueueServer, stream: JobLog): Promise<boolean> {
  return (await redis.use((client) => copyPage(client, [stream.key, copyOf(stream)], [PAGE]))) === 1;
}
