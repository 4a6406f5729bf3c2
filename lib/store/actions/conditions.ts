import sql, { type Sql } from 'sql-template-tag';
import type { Place, State } from '@/lib/domain/states';
import { overdueBefore, waitingSince } from '../clock';
import { plannerFence } from '../fragments';
import { byId } from '../search/lookups';
import { hasReached, messagesOfEvent } from './steps';

// The conditions from which actions build their skip rules. Each is about the row `l` of `located`.

export const isIn = (...places: Place[]): Sql => sql`l.place = ANY(${places}::text[])`;
export const isNotIn = (...places: Place[]): Sql => sql`NOT ${isIn(...places)}`;

export const isOverdue = sql`
  l.due_at IS NOT NULL AND ${overdueBefore} > (
    SELECT ${waitingSince(sql`l.due_at`)} FROM (SELECT) one LEFT JOIN outdeck.queues q ON q.name = l.queue)`;

/** Whether the message has left the state in which a person saw it. A pending one that got stuck has not. */
export function isNotAsSeen(seen: Record<string, State>): Sql {
  return sql`
    CASE ${JSON.stringify(seen)}::jsonb ->> l.id::text
      WHEN 'sent' THEN l.place <> 'sent'
      WHEN 'discarded' THEN l.place <> 'discarded'
      WHEN 'stuck' THEN NOT (${isIn('failed', 'blocked', 'consumer')} OR ${isOverdue})
      WHEN 'pending' THEN ${isIn('sent', 'consumer', 'discarded')}
    END`;
}

export const isCancelled = sql`l.place = 'discarded' AND ${byId('held', 'is_cancelled', 'l.id')} IS TRUE`;

export const isHistoryOnHold = sql`l.place = 'sent' AND (SELECT held_until > now() FROM outdeck.retention)`;

const isRoutedTo = (queue: Sql): Sql => sql`EXISTS (SELECT FROM outdeck.resolve(l.topic) r WHERE r.queue = ${queue})`;

/** A topic is its own queue until a route names one, also where `queueNameProblem` refuses it as a name. */
const hasUnusableQueue = sql`(strpos(l.queue, ':') > 0 OR octet_length(l.queue) > 255)`;

/** Whether a person or a producer chose the message's queue, so that routes have no say in it. */
export const isPinned = sql`(
  l.route_id IS NULL AND l.queue <> l.topic AND NOT ${hasUnusableQueue}
  OR EXISTS (SELECT FROM outdeck.steps WHERE message_id = l.id AND detail ? 'to' ${plannerFence}))`;

export const isDueOnItsQueue = sql`
  (${isIn('ready', 'queued')} OR l.place = 'scheduled' AND l.due_at <= now()) AND (${isRoutedTo(sql`l.queue`)} OR ${isPinned})`;

export const failedForLackOfRoute = sql`l.place = 'failed' AND ${hasUnusableQueue} AND ${isRoutedTo(sql`l.queue`)}`;

export const failedForItsSize = sql`
  l.place = 'failed' AND l.size > (SELECT min(max_bytes) FROM outdeck.routes) AND EXISTS (
    SELECT FROM outdeck.resolve(l.topic) r JOIN outdeck.routes ON routes.id = r.route_id
    WHERE r.queue = l.queue AND l.size > max_bytes)`;

export const eventHasReached = (queue: string): Sql => hasReached(sql`l.event_id`, sql`${queue}`);

export const eventIsNotFor = (queue: string): Sql =>
  sql`NOT (l.queue = ${queue} OR ${eventHasReached(queue)} OR ${isRoutedTo(sql`${queue}`)})`;

const siblingsOn = (queue: string): Sql =>
  sql`SELECT FROM ${messagesOfEvent(sql`l.event_id`)} sibling WHERE sibling.queue = ${queue}`;

/** The note that a purge leaves on the event's other messages outlasts the purged message itself. */
export const eventWasPurgedFrom = (queue: string): Sql => sql`
  l.queue <> ${queue} AND EXISTS (
    SELECT FROM ${messagesOfEvent(sql`l.event_id`)} sibling
    WHERE sibling.queue = ${queue} AND ${byId('held', 'hold', 'sibling.id')} = 'discarded' OR EXISTS (
      SELECT FROM outdeck.steps
      WHERE message_id = sibling.id AND detail ? 'purged' AND detail ->> 'queue' = ${queue} ${plannerFence})
    ${plannerFence})`;

export const eventIsUndeliveredOn = (queue: string): Sql => sql`
  l.queue <> ${queue} AND EXISTS (${siblingsOn(queue)} AND NOT EXISTS ${byId('sent', '', 'sibling.id')} ${plannerFence})`;
