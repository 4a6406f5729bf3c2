-- Workers of 0.1.0 call this before they take a lane. They do not know the receipts below, so they must stop here.
CREATE OR REPLACE FUNCTION outdeck.limit_lane_hold() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'This database was migrated for Outdeck 0.2.0, and this process runs 0.1.0. It changed nothing. Upgrade it.';
END $$;

-- Names this run of this database. It is another after a restart, a failover or a restore, and in every copy.
CREATE FUNCTION outdeck.server_id() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN to_hex((extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint) || '-'
    || (SELECT to_hex(oid::bigint) FROM pg_database WHERE datname = current_database());
END $$;

ALTER TABLE outdeck.lanes
  -- The server id in the name of the queue's receipt. Null for a receipt of 0.1.0, which has none.
  ADD server text,
  -- The token with which the receipt was last opened.
  ADD receipt_owner text,
  -- A higher floor, which holds only while all of `long_writers` are still open.
  ADD provisional_floor numeric NOT NULL DEFAULT 0,
  ADD long_writers bigint[] NOT NULL DEFAULT '{}',
  -- Many messages have left this lane, so a poll must start at its floor to miss their dead rows.
  ADD is_busy boolean NOT NULL DEFAULT false,
  -- Some of its messages wait in lines.
  ADD has_queued boolean NOT NULL DEFAULT false,
  -- BullMQ's key prefix for the queue, where its routes give it another than the outbox's.
  ADD prefix text,
  -- While the queue catches up with history, the highest position that may be sent.
  ADD up_to numeric;
ALTER TABLE outdeck.lanes ALTER server SET DEFAULT outdeck.server_id();
UPDATE outdeck.lanes SET is_busy = true WHERE batch_counter >= 20;
CREATE INDEX lanes_busy_idx ON outdeck.lanes (queue) WHERE is_busy;
CREATE INDEX lanes_prefix_idx ON outdeck.lanes (queue) WHERE prefix IS NOT NULL;

-- The position above which the calling statement must look for a lane's ready messages.
CREATE FUNCTION outdeck.scan_start(floor numeric, provisional_floor numeric, long_writers bigint[]) RETURNS numeric
LANGUAGE plpgsql STABLE AS $$
DECLARE
  writer bigint;
BEGIN
  FOREACH writer IN ARRAY long_writers LOOP
    IF pg_visible_in_snapshot(writer::text::xid8, pg_current_snapshot()) THEN RETURN floor; END IF;
  END LOOP;
  RETURN greatest(floor, provisional_floor);
END $$;

-- For each of these moments, which must be sorted, `first_id_after` it and the id before that. One search serves all
-- the moments that fall among the next few messages.
CREATE FUNCTION outdeck.first_ids_after(moments timestamptz[]) RETURNS TABLE (moment timestamptz, last_id bigint, next_id bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  ids bigint[];
  times timestamptz[];
  known_until timestamptz := '-infinity';
  passed integer;
BEGIN
  FOREACH moment IN ARRAY moments LOOP
    IF moment >= known_until THEN
      next_id := outdeck.first_id_after(moment);
      SELECT (SELECT coalesce(max(id), 0) FROM outdeck.messages WHERE id < coalesce(next_id, 9223372036854775807)) || array_agg(id),
             coalesce(array_agg(latest), '{}'), coalesce(max(latest), 'infinity')
      INTO ids, times, known_until
      FROM (
        SELECT id, max(created_at) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS latest
        FROM outdeck.messages WHERE id >= next_id ORDER BY id LIMIT 300
      ) near;
    END IF;
    passed := width_bucket(moment, times);
    last_id := ids[passed + 1];
    next_id := ids[passed + 2];
    RETURN NEXT;
  END LOOP;
END $$;

-- step: transaction
-- A due message that waits for its key or for its tenant's turn.
ALTER TYPE outdeck.hold ADD VALUE 'queued';
-- The line in which a queued message waits: 'k' and its key, or 't' and its tenant. `since` is when it became due.
ALTER TABLE outdeck.held ADD line text COLLATE "C";

ALTER TABLE outdeck.queues
  -- Null if the queue has never been ordered. After false, jobs may still wait behind others in Redis.
  ADD ordered boolean,
  ADD skips_failures boolean NOT NULL DEFAULT false,
  ADD fair boolean NOT NULL DEFAULT false,
  -- When one of its tenants was last resumed.
  ADD tenant_resumed_at timestamptz;

-- Null for the event's topic, and for the outbox's prefix.
ALTER TABLE outdeck.routes ADD job_name text, ADD prefix text;

CREATE TABLE outdeck.tenant_pauses (
  queue text COLLATE "C" NOT NULL,
  tenant text COLLATE "C" NOT NULL,
  paused_at timestamptz NOT NULL DEFAULT now(),
  -- Null for a pause with no end.
  paused_until timestamptz,
  paused_by text NOT NULL,
  reason text,
  PRIMARY KEY (queue, tenant)
);

-- step: chunks
-- A running worker of 0.1.0 records consumers' failures in its own way for up to 10 s more, until it checks the schema.
chunk_end := NULL;
IF EXISTS (SELECT FROM outdeck.workers WHERE stopped_at IS NULL AND seen_at > now() - interval '10 s')
  AND clock_timestamp() < (SELECT applied_at + interval '12 s' FROM outdeck.migrations WHERE name = '0007_relay') THEN
  PERFORM pg_sleep(0.25);
  chunk_end := 0;
END IF;

-- step: chunks
-- From now on a consumer's failure has a key in `held` only while it holds that key.
WITH chunk AS (SELECT id FROM outdeck.held WHERE hold = 'consumer' AND id > chunk_end ORDER BY id LIMIT 5000),
  changed AS (UPDATE outdeck.held SET key = NULL WHERE id = ANY (ARRAY(TABLE chunk)) AND key IS NOT NULL)
SELECT max(id) INTO chunk_end FROM chunk;

-- step: concurrently
CREATE INDEX CONCURRENTLY held_key_holds_idx ON outdeck.held (queue, key, position)
  WHERE hold IN ('retrying', 'failed', 'blocked', 'consumer');
DROP INDEX CONCURRENTLY outdeck.held_queue_key_position_idx;
CREATE INDEX CONCURRENTLY held_lines_idx ON outdeck.held (queue, line, position) WHERE hold = 'queued';
CREATE INDEX CONCURRENTLY held_queued_keys_idx ON outdeck.held (queue, key, position) WHERE hold = 'queued' AND key IS NOT NULL;

-- step: transaction
-- The relay's frequent statements are functions, whose plans are kept also behind PgBouncer. `ready` swings between
-- empty and huge faster than statistics follow, so the plans are pinned to the indexes. OFFSET 0 keeps the planner
-- from turning an index probe for each lane into one scan of the whole table.

-- The queues that have something due and are not paused. `batches` is null for one that has no lane yet.
DROP FUNCTION outdeck.due_lanes;
CREATE FUNCTION outdeck.due_lanes() RETURNS TABLE (queue text, batches double precision, has_due_holds boolean, has_ready boolean)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
  past_all_names text := repeat(chr(CASE getdatabaseencoding() WHEN 'UTF8' THEN 1114111 ELSE 255 END), 256);
BEGIN
  RETURN QUERY
  WITH RECURSIVE busy AS (
    SELECT queue, outdeck.scan_start(floor, provisional_floor, long_writers) AS start, has_queued FROM outdeck.lanes WHERE is_busy
  ), quiet (queue, before, is_found) AS (
    -- The other queues are found by their rows, between the busy names. So an empty queue costs a poll nothing.
    SELECT name, lead(name, 1, past_all_names) OVER (ORDER BY name), false
    FROM (SELECT '' COLLATE "C" AS name UNION ALL SELECT queue FROM busy) names
    UNION ALL
    SELECT least(
      (SELECT min(r.queue) FROM outdeck.ready r WHERE r.queue > quiet.queue AND r.queue < before),
      (SELECT min(h.queue) FROM outdeck.held h WHERE h.queue > quiet.queue AND h.queue < before AND h.until IS NOT NULL)
    ), before, true FROM quiet WHERE queue IS NOT NULL
  )
  SELECT queue, (SELECT batch_counter::float8 FROM outdeck.lanes l WHERE l.queue = used.queue), has_due_holds, has_ready
  FROM (
    SELECT *,
      EXISTS (SELECT FROM outdeck.held h WHERE h.queue = every.queue AND h.until <= statement_timestamp() OFFSET 0) AS has_due_holds,
      EXISTS (SELECT FROM outdeck.ready r WHERE r.queue = every.queue AND r.position > start ORDER BY r.position OFFSET 0) AS has_ready
    FROM (TABLE busy UNION ALL SELECT queue, 0, false FROM quiet WHERE is_found AND queue IS NOT NULL) every OFFSET 0
  ) used
  WHERE (has_due_holds OR has_ready OR has_queued)
    AND coalesce((SELECT q.paused_until <= statement_timestamp() FROM outdeck.queues q WHERE q.name = used.queue), true);
END $$;

CREATE TYPE outdeck.claimed AS (
  id bigint, position numeric, due_ms double precision, attempts smallint, job_id text, topic text, key text,
  tenant text, headers text, job text, route_id integer, route text, size integer, fills_batch boolean, line text, payload text
);

-- The messages that keep the later ones with their key waiting.
CREATE VIEW outdeck.key_holds AS
SELECT queue, key, position FROM outdeck.held WHERE hold IN ('retrying', 'failed', 'blocked', 'consumer');

-- About how much of a batch a message takes. A job's options hold its key and headers, escaped and partly twice.
CREATE FUNCTION outdeck.job_bytes(size integer, key text, headers jsonb) RETURNS integer LANGUAGE sql STABLE AS $$
  SELECT size + 3 * (coalesce(octet_length(key), 0) + coalesce(octet_length(headers::text), 0))
$$;

CREATE FUNCTION outdeck.is_tenant_paused(lane_queue text, paused_tenant text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM outdeck.tenant_pauses
    WHERE queue = lane_queue AND tenant = paused_tenant AND coalesce(paused_until > statement_timestamp(), true));
END $$;

-- The line in which a due message must wait, if any.
CREATE FUNCTION outdeck.line_for(lane_queue text, own_key text, own_tenant text, own_position numeric) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF own_tenant IS NOT NULL AND outdeck.is_tenant_paused(lane_queue, own_tenant) THEN RETURN 't' || own_tenant; END IF;
  IF own_key IS NULL THEN RETURN NULL; END IF;
  RETURN (
    SELECT 'k' || own_key FROM outdeck.held
    WHERE queue = lane_queue AND key = own_key AND hold = 'queued' AND position < own_position ORDER BY position DESC LIMIT 1);
END $$;

CREATE FUNCTION outdeck.route_limits(lane_queue text, route_id integer) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN coalesce((
    SELECT json_build_object('options', job_options, 'maxBytes', max_bytes, 'jobName', job_name)::text
    FROM outdeck.routes WHERE id = route_id AND queue = lane_queue), '{}');
END $$;

-- The functions from here on run in a transaction that has called `begin_lane_work`, which holds more planner settings.
-- Where several indexes of `held` could serve, an ORDER BY picks one, since sorting is switched off.

-- Takes a lane's next messages out of `ready`: at least one, and otherwise within both bounds. It stops before a
-- message that would overtake a scheduled one, which the relay must first make ready. `may_wait` says that the lane has
-- messages in lines, or a paused tenant. `pass_over` names the due messages that may be overtaken, as they are being cancelled.
DROP FUNCTION outdeck.claim;
CREATE FUNCTION outdeck.claim(
  lane_queue text, floor numeric, provisional_floor numeric, long_writers bigint[], up_to numeric,
  max_rows integer, max_bytes integer, may_wait boolean, pass_over bigint[] = '{}'
) RETURNS SETOF outdeck.claimed LANGUAGE plpgsql
SET enable_hashjoin = off SET enable_mergejoin = off SET enable_memoize = off
SET enable_bitmapscan = off SET enable_sort = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_variable
BEGIN
  RETURN QUERY
  WITH batch AS (
    SELECT * FROM (
      SELECT *, sum(head.bytes) OVER earlier AS bytes_so_far, max(head.due_at) OVER earlier AS latest_due_at,
             head.route_id <> lag(head.route_id, 1, 0) OVER earlier IS NOT FALSE AS is_new_route
      FROM (
        SELECT r.ctid AS place, r.position, r.due_at, r.attempts, m.*, outdeck.job_bytes(m.size, m.key, m.headers) AS bytes
        FROM outdeck.ready r, outdeck.messages m
        WHERE m.id = r.id AND r.queue = lane_queue AND r.position > (SELECT outdeck.scan_start(floor, provisional_floor, long_writers))
          AND r.position <= up_to
        ORDER BY r.position LIMIT max_rows
      ) head WINDOW earlier AS (ORDER BY head.position ROWS UNBOUNDED PRECEDING)
    ) summed
    WHERE bytes_so_far - bytes < max_bytes
      AND latest_due_at <= coalesce((
        SELECT h.until FROM outdeck.held h WHERE h.queue = lane_queue AND h.until IS NOT NULL AND h.id NOT IN (SELECT unnest(pass_over))
        ORDER BY h.until LIMIT 1), 'infinity')
  ), taken AS (
    DELETE FROM outdeck.ready WHERE ctid = ANY (ARRAY(SELECT place FROM batch))
  )
  SELECT b.id, b.position, round(date_part('epoch', b.due_at) * 1000), b.attempts, b.event_id::text || '-' || b.delivery::text,
         b.topic, b.key, b.tenant, b.headers::text, b.job::text, b.route_id,
         CASE WHEN b.route_id IS NOT NULL AND b.is_new_route THEN outdeck.route_limits(lane_queue, b.route_id) END,
         b.size, nullif(b.bytes_so_far >= max_bytes, false),
         CASE WHEN may_wait THEN outdeck.line_for(lane_queue, b.key, b.tenant, b.position) END,
         -- No payload marks a message that is blocked by an earlier one of its key. The first test runs only once.
         CASE WHEN NOT (
           EXISTS (SELECT FROM outdeck.key_holds h WHERE h.queue = lane_queue AND h.key IS NOT NULL ORDER BY h.key OFFSET 0)
           AND EXISTS (SELECT FROM outdeck.key_holds h WHERE h.queue = lane_queue AND h.key = b.key AND h.position < b.position
                       ORDER BY h.position OFFSET 0)
         ) THEN b.payload END
  FROM batch b ORDER BY b.position;
END $$;

-- Moves some of a fair queue's ready messages into their tenants' lines. A tenth of them are the newest, so that an
-- event behind a large commit need not wait until all of that is sorted.
CREATE FUNCTION outdeck.queue_by_tenant(
  lane_queue text, floor numeric, provisional_floor numeric, long_writers bigint[], up_to numeric, max_rows integer
) RETURNS integer LANGUAGE plpgsql SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  moved integer;
BEGIN
  WITH oldest AS (
    SELECT ctid AS place, position FROM outdeck.ready
    WHERE queue = lane_queue AND position > (SELECT outdeck.scan_start(floor, provisional_floor, long_writers)) AND position <= up_to
    ORDER BY position LIMIT max_rows - max_rows / 10
  ), newest AS (
    SELECT ctid FROM outdeck.ready WHERE queue = lane_queue AND position > (SELECT max(position) FROM oldest) AND position <= up_to
    ORDER BY position DESC LIMIT max_rows / 10
  ), taken AS (
    DELETE FROM outdeck.ready WHERE ctid = ANY (ARRAY(SELECT place FROM oldest UNION ALL TABLE newest))
    RETURNING *
  )
  INSERT INTO outdeck.held (id, since, hold, attempts, queue, key, position, line)
  SELECT id, due_at, 'queued', attempts, queue, m.key, position, 't' || coalesce(m.tenant, '')
  FROM taken, LATERAL (SELECT key, tenant FROM outdeck.messages WHERE id = taken.id OFFSET 0) m;
  GET DIAGNOSTICS moved = ROW_COUNT;
  RETURN moved;
END $$;

-- Up to `max_lines` lines of one kind ('k' or 't'): those after `after`, and then those from the first one on.
CREATE FUNCTION outdeck.next_lines(lane_queue text, kind text, after text, max_lines integer)
RETURNS TABLE (line text, is_open boolean) LANGUAGE plpgsql STABLE
SET enable_bitmapscan = off SET enable_sort = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
  has_pauses boolean := EXISTS (SELECT FROM outdeck.tenant_pauses WHERE queue = lane_queue);
BEGIN
  RETURN QUERY
  WITH RECURSIVE walk (line, position, is_second_lap) AS (
    SELECT after COLLATE "C", NULL::numeric, after = ''
    UNION ALL
    SELECT following.* FROM walk, LATERAL (
      (SELECT h.line, h.position, walk.is_second_lap FROM outdeck.held h
       WHERE h.queue = lane_queue AND h.hold = 'queued' AND h.line > walk.line AND h.line >= kind AND h.line < chr(ascii(kind) + 1)
       ORDER BY h.line, h.position LIMIT 1)
      UNION ALL
      (SELECT h.line, h.position, true FROM outdeck.held h
       WHERE NOT walk.is_second_lap AND h.queue = lane_queue AND h.hold = 'queued' AND h.line >= kind AND h.line < chr(ascii(kind) + 1)
       ORDER BY h.line, h.position LIMIT 1)
      LIMIT 1
    ) following (line, position, is_second_lap)
    WHERE after = '' OR NOT following.is_second_lap OR following.line <= after
  )
  SELECT line::text, CASE
      WHEN kind = 't' THEN NOT (has_pauses AND outdeck.is_tenant_paused(lane_queue, substr(line, 2)))
      ELSE outdeck.line_for(lane_queue, substr(line, 2), NULL, position) IS NULL
    END
  FROM walk WHERE position IS NOT NULL LIMIT max_lines;
END $$;

-- Whether a message in a tenant's line must wait for an earlier one of its key or its tenant that is still in `ready`.
-- `first_id` is the lowest id there. A key with too many messages to check waits, because its order is a promise.
CREATE FUNCTION outdeck.follows_ready(lane_queue text, own_key text, own_tenant text, own_position numeric, first_id bigint)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  -- With `=` in place of these ranges, the planner could walk the primary key, through the whole backlog.
  RETURN EXISTS (
    SELECT FROM (
      (SELECT id, false FROM outdeck.messages
       WHERE (tenant, id) >= (own_tenant, first_id) AND tenant <= own_tenant ORDER BY tenant, id LIMIT 20)
      UNION ALL
      (SELECT id, row_number() OVER (ORDER BY key, id) > 100 FROM outdeck.messages
       WHERE (key, id) >= (own_key, first_id) AND key <= own_key)
    ) near (id, is_too_many)
    WHERE is_too_many OR (SELECT queue = lane_queue AND position < own_position FROM outdeck.ready r WHERE r.id = near.id));
END $$;

-- Like `claim`, from the front of lines. It leaves what is behind a ready message or a due scheduled one, which go first.
CREATE FUNCTION outdeck.claim_queued(
  lane_queue text, floor numeric, provisional_floor numeric, long_writers bigint[], lines text[], counts integer[], max_bytes integer,
  pass_over bigint[]
) RETURNS SETOF outdeck.claimed LANGUAGE plpgsql
SET enable_bitmapscan = off SET enable_sort = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_variable
DECLARE
  taken_rows outdeck.held[];
  has_pauses boolean := EXISTS (SELECT FROM outdeck.tenant_pauses WHERE queue = lane_queue);
BEGIN
  WITH front AS (
    SELECT h.ctid AS place, row_number() OVER (PARTITION BY share.n ORDER BY h.position) AS rank, share.n,
           (SELECT outdeck.job_bytes(m.size, m.key, m.headers) FROM outdeck.messages m WHERE m.id = h.id) AS bytes
    FROM unnest(lines, counts) WITH ORDINALITY share (line, count, n), LATERAL (
      SELECT ctid, id, key, position, since FROM outdeck.held h
      WHERE h.queue = lane_queue AND h.hold = 'queued' AND h.line = share.line ORDER BY position LIMIT share.count
    ) h
    WHERE h.since <= coalesce((
      SELECT due.until FROM outdeck.held due WHERE due.queue = lane_queue AND due.until IS NOT NULL AND due.id NOT IN (SELECT unnest(pass_over))
      ORDER BY due.until LIMIT 1), 'infinity') AND CASE
      WHEN h.position > (SELECT outdeck.first_ready(lane_queue, outdeck.scan_start(floor, provisional_floor, long_writers)))
      THEN share.line LIKE 't%'
        AND NOT outdeck.follows_ready(lane_queue, h.key, substr(share.line, 2), h.position, (SELECT min(id) FROM outdeck.ready))
      ELSE true END
  ), taken AS (
    DELETE FROM outdeck.held h WHERE ctid = ANY (ARRAY(
      SELECT place FROM (SELECT place, sum(bytes) OVER (ORDER BY rank, n) - bytes AS bytes_ahead FROM front) summed
      WHERE bytes_ahead < max_bytes))
    RETURNING h AS taken_row
  )
  SELECT array_agg(taken_row) INTO taken_rows FROM taken;

  -- A second statement, so that the rows just taken no longer count as waiting ahead of each other.
  RETURN QUERY
  SELECT h.id, h.position, round(date_part('epoch', h.since) * 1000), h.attempts, m.event_id::text || '-' || m.delivery::text,
         m.topic, m.key, m.tenant, m.headers::text, m.job::text, m.route_id,
         CASE WHEN m.route_id IS NOT NULL THEN outdeck.route_limits(lane_queue, m.route_id) END, m.size, NULL::boolean,
         CASE WHEN has_pauses OR h.first_left < h.position THEN outdeck.line_for(lane_queue, m.key, m.tenant, h.position) END,
         CASE WHEN NOT (
           EXISTS (SELECT FROM outdeck.key_holds e WHERE e.queue = lane_queue AND e.key IS NOT NULL ORDER BY e.key OFFSET 0)
           AND EXISTS (SELECT FROM outdeck.key_holds e WHERE e.queue = lane_queue AND e.key = h.key AND e.position < h.position
                       ORDER BY e.position OFFSET 0)
         ) THEN m.payload END
  FROM (
    -- The first position that each key still has in a line. It is read once for the key, as the way there is over dead rows.
    SELECT *, min(CASE WHEN nth = 1 AND numbered.key IS NOT NULL THEN (
        SELECT e.position FROM outdeck.held e WHERE e.queue = lane_queue AND e.key = numbered.key AND e.hold = 'queued'
        ORDER BY e.position LIMIT 1) END) OVER (PARTITION BY numbered.key) AS first_left
    FROM (SELECT *, row_number() OVER (PARTITION BY taken.key) AS nth FROM unnest(taken_rows) taken) numbered
    ORDER BY numbered.position
  ) h, LATERAL (SELECT * FROM outdeck.messages WHERE id = h.id OFFSET 0) m
  ORDER BY h.position;
END $$;

-- Makes a transaction that holds a lane end by itself if its client freezes. It also keeps the planner to the indexes:
-- for a chunk of ids it would rather read all of `held`, once for each chunk.
CREATE FUNCTION outdeck.begin_lane_work() RETURNS text LANGUAGE sql AS $$
  SELECT set_config('idle_in_transaction_session_timeout', '15s', true) || set_config('application_name', 'outdeck lane', true)
    || set_config('enable_seqscan', 'off', true) || set_config('jit', 'off', true)
$$;

CREATE FUNCTION outdeck.first_ready(lane_queue text, after numeric) RETURNS numeric LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (SELECT position FROM outdeck.ready WHERE queue = lane_queue AND position > after ORDER BY position LIMIT 1);
END $$;

-- Locks a lane, or gives no row while another transaction has it. The first row's payload describes the lane. If the
-- caller still owns the receipt and nothing stands in the way, its first claim follows, which saves a round trip.
DROP FUNCTION outdeck.take_lane;
CREATE FUNCTION outdeck.take_lane(lane_queue text, owner text = NULL, max_rows integer = 0, max_bytes integer = 0)
RETURNS SETOF outdeck.claimed LANGUAGE plpgsql SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  lane outdeck.lanes;
  description outdeck.claimed;
  may_claim boolean;
  may_wait boolean;
  moment timestamptz := clock_timestamp();
  server text := outdeck.server_id();
BEGIN
  SELECT * INTO lane FROM outdeck.lanes WHERE queue = lane_queue FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN RETURN; END IF;
  may_wait := lane.has_queued OR EXISTS (SELECT FROM outdeck.tenant_pauses WHERE queue = lane_queue);
  SELECT can_go_on, json_build_object(
      'queue', lane.queue, 'outboxId', o.id, 'server', lane.server, 'currentServer', server,
      'prefix', lane.prefix, 'upTo', lane.up_to::text,
      'marker', (SELECT marker FROM outdeck.redis_binding), 'lastBatch', lane.last_batch, 'batchCounter', lane.batch_counter,
      'floor', json_build_object('settled', lane.floor::text, 'provisional', lane.provisional_floor::text,
                                 'longWriters', lane.long_writers::text[]),
      'nowMs', date_part('epoch', moment) * 1000, 'hasClaimed', can_go_on,
      'isPaused', coalesce(q.paused_until > moment, false), 'isFailing', q.error IS NOT NULL, 'maxDepth', q.max_depth,
      'throttledForMs', coalesce(date_part('epoch', q.throttled_until - moment) * 1000, 0),
      'resumedMs', date_part('epoch', least(moment, coalesce(greatest(q.paused_until, q.throttled_until), 'epoch'))) * 1000,
      'ordered', q.ordered, 'fair', q.fair IS TRUE, 'hasQueued', lane.has_queued, 'mayWait', may_wait,
      'hasDueHolds', EXISTS (SELECT FROM outdeck.held h WHERE h.queue = lane.queue AND h.until <= moment))
  INTO may_claim, description.payload
  FROM outdeck.outbox o LEFT JOIN outdeck.queues q ON q.name = lane.queue,
    LATERAL (SELECT (lane.receipt_owner = owner AND lane.server = server) IS TRUE
                    AND q.max_depth IS NULL AND q.fair IS NOT TRUE AND q.paused_until > moment IS NOT TRUE AS can_go_on) state;
  RETURN NEXT description;
  IF may_claim THEN
    RETURN QUERY SELECT * FROM outdeck.claim(
      lane_queue, lane.floor, lane.provisional_floor, lane.long_writers, coalesce(lane.up_to, 'Infinity'), max_rows, max_bytes, may_wait);
  END IF;
END $$;
