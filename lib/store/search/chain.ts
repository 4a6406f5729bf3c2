import sql, { type Sql } from 'sql-template-tag';
import type { Link } from '@/lib/domain/chain';
import { lowerBound } from '@/lib/domain/counts';
import type { Count, Message } from '@/lib/domain/messages';
import type { Condition } from '@/lib/domain/query/terms';
import type { Queryable } from '../database';
import { plannerFence } from '../fragments';
import { byId, messagesWithIds } from './lookups';
import { readMessages } from './rows';
import type { Scope } from './scope';
import type { Source } from './streams';

// Every caused message names the first event of its chain in `root_event_id`. That event's own messages have none.

type ChainTerm = Condition & { field: 'chain' };

/** The first events of the chains that a term's messages and events belong to. */
function rootsOf({ ids, events }: ChainTerm): Sql {
  return sql`ARRAY(
    SELECT coalesce(m.root_event_id, m.event_id) FROM ${messagesWithIds(ids)}
    UNION SELECT outdeck.root_of(event) FROM unnest(${events}::uuid[]) event)`;
}

export function isInChain(term: ChainTerm): Sql {
  return sql`m.root_event_id = ANY(${rootsOf(term)}) OR m.event_id = ANY(${rootsOf(term)})`;
}

export async function chainSource({ db }: Scope, term: ChainTerm): Promise<Source> {
  const roots = await db.query<{ root: string; ids: string[] }>(sql`
    SELECT root, ARRAY(SELECT id::text FROM outdeck.messages WHERE event_id = ANY(ARRAY[root]) ORDER BY event_id) AS ids
    FROM unnest(${rootsOf(term)}) root`);
  const streams = roots.map(({ root }) => ({ index: 'chain', values: [root] }) as const);
  return { ids: roots.flatMap(({ ids }) => ids.map(BigInt)), streams, exact: true };
}

const MAX_SHOWN = 100;
/** A longer chain is cut around the open message. So many of each kind of relative are kept before any other. */
const KEPT = { causes: 15, perCause: 2, effects: 50 };
/** Effects are looked for among this many of the chain's later messages. */
const SEARCHED_FOR_EFFECTS = 5_000;
const MAX_COUNTED = 10_000;

interface Member {
  id: string;
  eventId: string;
  causedBy: string | null;
}

const memberColumns = sql`id, event_id AS "eventId", caused_by AS "causedBy"`;

function membersOfEvent(eventId: Sql, limit: number): Sql {
  return sql`SELECT ${memberColumns} FROM outdeck.messages WHERE event_id = ANY(ARRAY[${eventId}]) ORDER BY event_id LIMIT ${limit}`;
}

/** The caused messages of a chain on one side of an id, the nearest first. */
function membersBeside(root: string, id: string, side: 'before' | 'after', limit: number): Sql {
  const [bound, order] = side === 'before' ? [sql`id < ${id}`, sql`DESC`] : [sql`id >= ${id}`, sql`ASC`];
  return sql`
    SELECT ${memberColumns} FROM outdeck.messages WHERE root_event_id = ANY(ARRAY[${root}::uuid]) AND ${bound}
    ORDER BY root_event_id ${order}, id ${order} LIMIT ${limit}`;
}

/** The depth ends a cycle, which only a change by hand can make. */
function readCauses(db: Queryable, { causedBy }: Member): Promise<Member[]> {
  return db.query(sql`
    WITH RECURSIVE causes (event_id, depth) AS (
      SELECT ${causedBy}::uuid, 1
      UNION ALL
      SELECT m."causedBy", depth + 1 FROM causes, LATERAL (${membersOfEvent(sql`causes.event_id`, 1)}) m
      WHERE depth < ${KEPT.causes}
    )
    SELECT m.* FROM causes, LATERAL (${membersOfEvent(sql`causes.event_id`, KEPT.perCause)}) m`);
}

/** An effect has a higher id than its cause, so one pass in the order of ids finds the effects of effects too. */
function effectsAmong(later: Member[], { eventId }: Member): Member[] {
  const events = new Set<string | null>([eventId]);
  return later.filter((member) => events.has(member.causedBy) && events.add(member.eventId));
}

/** The chain's messages, those that matter most to `own` first. A short chain is given whole. */
async function readMembers(db: Queryable, own: Member, root: string): Promise<string[]> {
  const ofEvent = (eventId: string): Promise<Member[]> =>
    db.query(membersOfEvent(sql`${eventId}::uuid`, MAX_SHOWN + 1));
  const later = await db.query<Member>(membersBeside(root, own.id, 'after', SEARCHED_FOR_EFFECTS));
  const earlier = await db.query<Member>(membersBeside(root, own.id, 'before', MAX_SHOWN));
  if (own.causedBy === null && later.length + earlier.length === 0) return [];
  const [first, siblings, causes] = [await ofEvent(root), await ofEvent(own.eventId), await readCauses(db, own)];
  const distance = ({ id }: Member): number => Math.abs(Number(id) - Number(own.id));
  const members = [
    own,
    ...first.slice(0, KEPT.perCause),
    ...causes,
    ...effectsAmong(later, own).slice(0, KEPT.effects),
    ...siblings,
    ...[...first, ...earlier, ...later].sort((a, b) => distance(a) - distance(b)),
  ];
  return [...new Set(members.map(({ id }) => id))];
}

async function countMembers(db: Queryable, root: string): Promise<Count> {
  const [{ count = 0 } = {}] = await db.query<{ count: number }>(sql`
    SELECT count(*)::int FROM (
      (SELECT FROM outdeck.messages WHERE event_id = ANY(ARRAY[${root}::uuid]) ORDER BY event_id)
      UNION ALL (SELECT FROM outdeck.messages WHERE root_event_id = ANY(ARRAY[${root}::uuid]) ORDER BY root_event_id, id)
      LIMIT ${MAX_COUNTED}
    ) members`);
  return count < MAX_COUNTED ? { count, exact: true } : lowerBound(count);
}

const failedJob = sql`(
  SELECT max((detail ->> 'startedAt')::timestamptz) AS started_at, max(at) AS ended_at,
         max((detail ->> 'relayMs')::real) AS relay_ms
  FROM outdeck.steps WHERE h.hold = 'consumer' AND message_id = m.id AND kind = 'consumer-failed' AND at >= h.sent_at)`;

const MAX_FAILURES = 10;
/** An attempt has no number where its job was gone before a worker read it. Its consumer may only have postponed it. */
const failedAttempts = sql`
  SELECT at FROM (SELECT at, kind, detail FROM outdeck.steps WHERE message_id = m.id ${plannerFence}) own
  WHERE kind IN ('attempt-failed', 'consumer-failed') OR kind = 'consumer-attempt-failed' AND detail ->> 'attempt' IS NOT NULL
  ORDER BY at DESC LIMIT ${MAX_FAILURES}`;

const inMs = (time: Sql): Sql => sql`date_part('epoch', ${time}) * 1000`;

export interface StoredChain {
  root: string;
  now: Date;
  total: Count;
  /** In the order of their ids. */
  links: (Link & { delivery: string })[];
  /** The causes that exist, but are not among the links. */
  omitted: Set<string>;
}

/** Undefined for a message whose event has no cause and no effect. */
export async function readChain({ db, masks, now }: Scope, id: string): Promise<StoredChain | undefined> {
  const [own] = await db.query<Member & { root: string }>(sql`
    SELECT m.id, event_id AS "eventId", caused_by AS "causedBy", coalesce(root_event_id, event_id) AS root
    FROM ${messagesWithIds([id])}`);
  const members = own ? await readMembers(db, own, own.root) : [];
  if (!own || members.length === 0) return undefined;

  const ids = members.slice(0, MAX_SHOWN).sort((a, b) => Number(a) - Number(b));
  const sentAt = inMs(sql`coalesce(s.sent_at, h.sent_at)`);
  const rows = await db.query<Omit<Link, 'message'> & { delivery: string; hasCause: boolean }>(sql`
    SELECT m.delivery, m.caused_by AS "causedBy", m.caused_in AS "causedIn",
           EXISTS (${membersOfEvent(sql`m.caused_by`, 1)}) AS "hasCause",
           ${sentAt} - coalesce(s.relay_ms, failed.relay_ms) AS "dueAt", ${sentAt} AS "sentAt",
           ${inMs(sql`coalesce(s.started_at, failed.started_at)`)} AS "startedAt",
           ${inMs(sql`coalesce(s.finished_at, failed.ended_at)`)} AS "endedAt",
           ARRAY(SELECT ${inMs(sql`at`)} FROM (${failedAttempts}) latest ORDER BY at) AS "failedAt"
    FROM ${messagesWithIds(ids)}
    LEFT JOIN LATERAL ${byId('sent', '*', 'm.id')} s ON true LEFT JOIN LATERAL ${byId('held', '*', 'm.id')} h ON true,
      LATERAL ${failedJob} failed
    ORDER BY c.nth`);
  const messages = await readMessages(db, ids, masks);
  return {
    root: own.root,
    now,
    total: members.length > MAX_SHOWN ? await countMembers(db, own.root) : { count: ids.length, exact: true },
    links: rows.map((row, at) => {
      const message = messages[at] as Message;
      return { ...row, message, dueAt: message.dueAt ? Date.parse(message.dueAt) : row.dueAt };
    }),
    omitted: new Set(rows.flatMap(({ causedBy, hasCause }) => (hasCause && causedBy) || [])),
  };
}
