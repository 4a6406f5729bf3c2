import sql, { empty, type Sql } from 'sql-template-tag';
import type { Transaction } from '../database';
import { keyHolds } from '../fragments';

export const nextPosition = sql`nextval('outdeck.messages_id_seq')`;
const wakeWorkers = sql`(SELECT count(pg_notify('outdeck', '')) FROM outdeck.outbox WHERE notify)`;

async function counted(tx: Transaction, ctes: Sql, counting: Sql): Promise<number> {
  const [row] = await tx.query<{ count: number }>(
    sql`WITH ${ctes} SELECT ${counting}::int AS count, ${wakeWorkers} AS woken`,
  );
  return row?.count ?? 0;
}

/**
 * Puts existing messages into `ready`. The caller holds their lanes.
 *
 * `source` is a SELECT, or a DELETE … RETURNING, that gives `id, queue, position, attempts, due_at`; it may read
 * the CTEs in `prelude`. With `atEnd` the messages join the end of their keys' order, in the order of `position`.
 */
export function makeReady(
  tx: Transaction,
  source: Sql,
  { atEnd = false, prelude }: { atEnd?: boolean; prelude?: Sql } = {},
): Promise<number> {
  return counted(
    tx,
    sql`${prelude ? sql`${prelude},` : empty} source AS (${source}),
    added AS (
      INSERT INTO outdeck.ready (id, queue, position, attempts, due_at)
      SELECT id, queue, ${atEnd ? nextPosition : sql`position`}, attempts, due_at
      FROM (SELECT * FROM source ORDER BY position) ordered
      RETURNING queue, position
    ), lowered AS (
      UPDATE outdeck.lanes l
      SET floor = least(floor, lowest.position - 1e-20), provisional_floor = least(provisional_floor, lowest.position - 1e-20)
      FROM (SELECT queue, min(position) AS position FROM added GROUP BY queue) lowest
      WHERE l.queue = lowest.queue AND greatest(floor, provisional_floor) >= lowest.position
    )`,
    sql`(SELECT count(*) FROM added)`,
  );
}

/** Frees the blocked messages of these keys that no failed or retrying one is ahead of. The caller holds the lane. */
export async function releaseKeys(tx: Transaction, queue: string, keys: readonly string[]): Promise<number> {
  if (keys.length === 0) return 0;
  return makeReady(
    tx,
    sql`DELETE FROM outdeck.held WHERE id = ANY (ARRAY(SELECT id FROM chains WHERE NOT is_held_up))
        RETURNING id, queue, position, attempts, now() AS due_at`,
    {
      prelude: sql`chains AS (
        SELECT chain.* FROM (SELECT DISTINCT unnest(${keys}::text[]) AS key) released, LATERAL (
          SELECT id, bool_or(hold <> 'blocked') OVER (ORDER BY position) AS is_held_up
          FROM outdeck.held
          WHERE queue = ${queue} AND key = released.key AND hold IN ${keyHolds}
        ) chain)`,
    },
  );
}

/**
 * Adds new messages at the end of their keys' order, and gives their number. No lane is needed.
 *
 * `source` is a SELECT, or a change with RETURNING, that gives these columns; it may read the CTEs in `prelude`:
 * `ordinal` (any sortable type), `event_id uuid, topic, payload, key, tenant, headers jsonb, job jsonb,
 * delivery bigint, replay_of bigint, due_at timestamptz`, `queue` (null to follow the routes), and
 * `error, error_group` (set to store the message as failed). `epilogue` adds CTEs that may read `numbered`,
 * which is `source` with each new message's `id` and `target` queue. With `keepsCause`, `source` also gives
 * `caused_by, root_event_id, caused_in`.
 */
export function insertMessages(
  tx: Transaction,
  source: Sql,
  { prelude, epilogue, keepsCause }: { prelude?: Sql; epilogue?: Sql; keepsCause?: boolean } = {},
): Promise<number> {
  const cause = keepsCause ? sql`, caused_by, root_event_id, caused_in` : empty;
  return counted(
    tx,
    sql`${prelude ? sql`${prelude},` : empty} source AS MATERIALIZED (${source}),
    targets AS MATERIALIZED (
      SELECT t.topic, t.named, coalesce(nullif(t.named, ''), r.queue) AS queue, r.route_id
      FROM (SELECT DISTINCT topic, coalesce(queue, '') AS named FROM source) t
      LEFT JOIN LATERAL outdeck.resolve(t.topic) r ON t.named IN ('', r.queue)
    ), numbered AS MATERIALIZED (
      -- Stamped as the id is drawn, so that times rise with ids also beside other producers.
      SELECT ${nextPosition} AS id, clock_timestamp() AS created_at, ordered.* FROM (
        SELECT s.*, t.queue AS target, t.route_id AS target_route
        FROM source s JOIN targets t ON t.topic = s.topic AND t.named = coalesce(s.queue, '')
        ORDER BY s.ordinal, t.queue
      ) ordered
    ), stored AS (
      INSERT INTO outdeck.messages
        (id, created_at, event_id, delivery, size, route_id, topic, queue, key, tenant, replay_of, job, headers, payload ${cause})
      SELECT id, created_at, event_id, delivery, octet_length(payload), target_route, topic, target, key, tenant,
             replay_of, job, headers, payload ${cause}
      FROM numbered
    ), due AS (
      INSERT INTO outdeck.ready (id, due_at, queue, position) SELECT id, due_at, target, id FROM numbered WHERE error IS NULL
    ), unreadable AS (
      INSERT INTO outdeck.held (id, hold, queue, key, position, error, error_group)
      SELECT id, 'failed', target, key, id, error, error_group FROM numbered WHERE error IS NOT NULL
    ) ${epilogue ? sql`, ${epilogue}` : empty}`,
    sql`(SELECT count(*) FROM numbered)`,
  );
}
