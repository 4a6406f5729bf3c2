import sql from 'sql-template-tag';
import type { Flow } from '@/lib/domain/map';
import type { Queryable } from '../database';
import { byId } from './lookups';
import { namesStartingWith } from './names';
import type { Scope } from './scope';

/** Up to this many recent messages are all read. Of more, this many are a sample. */
const SAMPLED = 2_000;
/** A sample misses quiet topics, so each topic is also counted in its index, over about this many entries in all. */
const COUNTED = 10_000;
const MIN_COUNTED_PER_TOPIC = 20;

interface Traffic {
  topic: string;
  queue: string;
  messages: number;
}

interface Ids {
  low: string;
  count: number;
}

async function idsSince(db: Queryable, since: Date): Promise<Ids | undefined> {
  const [ids] = await db.query<Ids>(sql`
    SELECT low, ((SELECT max(id) FROM outdeck.messages) - low + 1)::float8 AS count
    FROM outdeck.first_id_after(${since}) low WHERE low IS NOT NULL`);
  return ids;
}

/** Reads one message at a random place in each stride, so that the sample cannot fall in step with the traffic. */
function sampleTraffic(db: Queryable, { low, count }: Ids): Promise<Traffic[]> {
  const reads = Math.min(count, SAMPLED);
  return db.query(sql`
    WITH picked AS MATERIALIZED (
      SELECT ${low}::bigint + floor((n + random()) * ${count / reads}::float8)::bigint AS id
      FROM generate_series(0, ${reads - 1}::int) n
    )
    SELECT topic, queue, count(*) * ${count / reads}::float8 AS messages
    FROM picked, LATERAL ${byId('messages', 'topic, queue', 'picked.id')} m GROUP BY topic, queue`);
}

function countTraffic(db: Queryable, { low }: Ids, topics: string[]): Promise<(Traffic & { isWhole: boolean })[]> {
  const bound = Math.max(MIN_COUNTED_PER_TOPIC, Math.floor(COUNTED / topics.length));
  return db.query(sql`
    SELECT name AS topic, counted.* FROM unnest(${topics}::text[]) name, LATERAL (
      SELECT queue, count(*)::int AS messages, sum(count(*)) OVER () <= ${bound} AS "isWhole" FROM (
        SELECT queue FROM outdeck.messages WHERE topic = ANY(ARRAY[name]) AND id >= ${low}
        ORDER BY topic, id LIMIT ${bound + 1}
      ) recent GROUP BY queue
    ) counted`);
}

interface Destination {
  topic: string;
  lastAt: Date;
  route: string | null;
  queue: string;
}

/** Where the routes send each of these topics now. A name that no message has as its topic is left out. */
function readDestinations(db: Queryable, names: string[]): Promise<Destination[]> {
  return db.query(sql`
    SELECT name AS topic, newest.created_at AS "lastAt", target.queue,
           (SELECT pattern FROM outdeck.routes WHERE id = target.route_id) AS route
    FROM unnest(${names}::text[]) name, LATERAL (
      SELECT created_at FROM outdeck.messages WHERE topic = ANY(ARRAY[name]) ORDER BY topic DESC, id DESC LIMIT 1
    ) newest, outdeck.resolve(name) target`);
}

const pairOf = ({ topic, queue }: { topic: string; queue: string }): string => `${topic}\0${queue}`;

interface TopicFlows {
  flows: (Flow & Destination)[];
  complete: boolean;
}

/**
 * Each topic's destinations, with their rates over the last `seconds`. Of more than `limit` topics, the `preferred`
 * names and those with recent traffic are kept first.
 */
export async function readTopicFlows(
  { db, now }: Scope,
  { seconds, limit, preferred }: { seconds: number; limit: number; preferred: string[] },
): Promise<TopicFlows> {
  const recent = await idsSince(db, new Date(Number(now) - seconds * 1000));
  const sampled = recent ? await sampleTraffic(db, recent) : [];
  const stored = await namesStartingWith(db, 'topic', '', limit + 1);
  const complete = stored.length <= limit;
  const busiest = sampled.toSorted((a, b) => b.messages - a.messages).map(({ topic }) => topic);
  const topics = complete ? stored : [...new Set([...preferred, ...busiest, ...stored])].slice(0, limit);

  const isSample = recent !== undefined && recent.count > SAMPLED;
  const counted = isSample ? await countTraffic(db, recent, topics) : [];
  const inSample = new Map(sampled.map((row) => [pairOf(row), row.messages]));
  const inIndex = new Map(counted.map((row) => [pairOf(row), row.messages]));
  const tooBusyToCount = new Set(counted.filter(({ isWhole }) => !isWhole).map(({ topic }) => topic));
  const flows = (await readDestinations(db, topics)).map((destination) => {
    const estimated = tooBusyToCount.has(destination.topic);
    const [fromSample = 0, fromIndex = 0] = [inSample, inIndex].map((counts) => counts.get(pairOf(destination)));
    const messages = isSample && !estimated ? fromIndex : Math.max(fromSample, fromIndex);
    return { ...destination, perSecond: Math.round((messages / seconds) * 100) / 100, estimated };
  });
  return { flows, complete };
}
