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
  ADD is_busy boolean NOT NULL DEFAULT false;
ALTER TABLE outdeck.lanes ALTER server SET DEFAULT outdeck.server_id();
UPDATE outdeck.lanes SET is_busy = true WHERE batch_counter >= 20;
CREATE INDEX lanes_busy_idx ON outdeck.lanes (queue) WHERE is_busy;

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

-- The relay's frequent statements are functions, whose plans are kept also behind PgBouncer. `ready` swings between
-- empty and huge faster than statistics follow, so the plans are pinned to the indexes. OFFSET 0 keeps the planner
-- from turning an index probe for each lane into one scan of the whole table.

-- The queues that have something due and are not paused. `batches` is null for one that has no lane yet.
DROP FUNCTION outdeck.due_lanes;
CREATE FUNCTION outdeck.due_lanes() RETURNS TABLE (queue text, batches double precision, has_due_holds boolean)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
  past_all_names text := repeat(chr(CASE getdatabaseencoding() WHEN 'UTF8' THEN 1114111 ELSE 255 END), 256);
BEGIN
  RETURN QUERY
  WITH RECURSIVE busy AS (
    SELECT queue, outdeck.scan_start(floor, provisional_floor, long_writers) AS start FROM outdeck.lanes WHERE is_busy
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
  SELECT queue, (SELECT batch_counter::float8 FROM outdeck.lanes l WHERE l.queue = used.queue), has_due_holds
  FROM (
    SELECT *, EXISTS (SELECT FROM outdeck.held h WHERE h.queue = every.queue AND h.until <= statement_timestamp() OFFSET 0) AS has_due_holds
    FROM (TABLE busy UNION ALL SELECT queue, 0 FROM quiet WHERE is_found AND queue IS NOT NULL) every OFFSET 0
  ) used
  WHERE (has_due_holds OR EXISTS (
      SELECT FROM outdeck.ready r WHERE r.queue = used.queue AND r.position > used.start ORDER BY r.position OFFSET 0))
    AND coalesce((SELECT q.paused_until <= statement_timestamp() FROM outdeck.queues q WHERE q.name = used.queue), true);
END $$;

CREATE TYPE outdeck.claimed AS (
  id bigint, position numeric, due_ms double precision, attempts smallint, job_id text, topic text, key text,
  tenant text, headers text, job text, route_id integer, route text, size integer, fills_batch boolean, payload text
);

-- Takes a lane's next messages out of `ready`: at least one, and otherwise within both bounds. It stops before a
-- message that would overtake a scheduled one, which the relay must first make ready.
DROP FUNCTION outdeck.claim;
CREATE FUNCTION outdeck.claim(
  lane_queue text, floor numeric, provisional_floor numeric, long_writers bigint[], up_to numeric,
  max_rows integer, max_bytes integer
) RETURNS SETOF outdeck.claimed LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET enable_memoize = off SET jit = off SET plan_cache_mode = force_generic_plan SET work_mem = '16MB' AS $$
#variable_conflict use_variable
BEGIN
  RETURN QUERY
  WITH batch AS (
    SELECT * FROM (
      SELECT *, sum(head.bytes) OVER earlier AS bytes_so_far, max(head.due_at) OVER earlier AS latest_due_at,
             head.route_id <> lag(head.route_id, 1, 0) OVER earlier IS NOT FALSE AS is_new_route
      FROM (
        SELECT r.ctid AS place, r.position, r.due_at, r.attempts, m.*,
               -- A job's options hold its key and headers, escaped and partly twice.
               m.size + 3 * (coalesce(octet_length(m.key), 0) + coalesce(octet_length(m.headers::text), 0)) AS bytes
        FROM outdeck.ready r JOIN outdeck.messages m ON m.id = r.id
        WHERE r.queue = lane_queue AND r.position > (SELECT outdeck.scan_start(floor, provisional_floor, long_writers))
          AND r.position <= up_to
        ORDER BY r.position LIMIT max_rows
      ) head WINDOW earlier AS (ORDER BY head.position ROWS UNBOUNDED PRECEDING)
    ) summed
    WHERE bytes_so_far - bytes < max_bytes
      AND latest_due_at <= coalesce((SELECT min(h.until) FROM outdeck.held h WHERE h.queue = lane_queue), 'infinity')
  ), taken AS (
    DELETE FROM outdeck.ready WHERE ctid = ANY (ARRAY(SELECT place FROM batch))
  )
  SELECT b.id, b.position, round(date_part('epoch', b.due_at) * 1000), b.attempts, b.event_id::text || '-' || b.delivery::text,
         b.topic, b.key, b.tenant, b.headers::text, b.job::text, b.route_id,
         CASE WHEN b.route_id IS NOT NULL AND b.is_new_route THEN coalesce((
           SELECT json_build_object('options', r.job_options, 'maxBytes', r.max_bytes)::text
           FROM outdeck.routes r WHERE r.id = b.route_id AND r.queue = lane_queue), '{}') END,
         b.size, nullif(b.bytes_so_far >= max_bytes, false),
         -- No payload marks a message that must wait behind an earlier one of its key. The first test runs only once.
         CASE WHEN NOT (EXISTS (
           SELECT FROM outdeck.held h WHERE h.queue = lane_queue AND h.key IS NOT NULL AND h.hold IN ('retrying', 'failed', 'blocked')
         ) AND EXISTS (
           SELECT FROM outdeck.held h
           WHERE h.queue = lane_queue AND h.key = b.key AND h.position < b.position AND h.hold IN ('retrying', 'failed', 'blocked')
         )) THEN b.payload END
  FROM batch b ORDER BY b.position;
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
RETURNS SETOF outdeck.claimed LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  lane outdeck.lanes;
  description outdeck.claimed;
  may_claim boolean;
  moment timestamptz := clock_timestamp();
  server text := outdeck.server_id();
BEGIN
  SELECT * INTO lane FROM outdeck.lanes WHERE queue = lane_queue FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN RETURN; END IF;
  SELECT can_go_on, json_build_object(
      'queue', lane.queue, 'outboxId', o.id, 'server', lane.server, 'currentServer', server,
      'marker', (SELECT marker FROM outdeck.redis_binding), 'lastBatch', lane.last_batch, 'batchCounter', lane.batch_counter,
      'floor', json_build_object('settled', lane.floor::text, 'provisional', lane.provisional_floor::text,
                                 'longWriters', lane.long_writers::text[]),
      'nowMs', date_part('epoch', moment) * 1000, 'hasClaimed', can_go_on,
      'isPaused', coalesce(q.paused_until > moment, false), 'isFailing', q.error IS NOT NULL, 'maxDepth', q.max_depth,
      'throttledForMs', coalesce(date_part('epoch', q.throttled_until - moment) * 1000, 0),
      'resumedMs', date_part('epoch', least(moment, coalesce(greatest(q.paused_until, q.throttled_until), 'epoch'))) * 1000,
      'hasDueHolds', EXISTS (SELECT FROM outdeck.held h WHERE h.queue = lane.queue AND h.until <= moment))
  INTO may_claim, description.payload
  FROM outdeck.outbox o LEFT JOIN outdeck.queues q ON q.name = lane.queue,
    LATERAL (SELECT (lane.receipt_owner = owner AND lane.server = server) IS TRUE
                    AND q.max_depth IS NULL AND q.paused_until > moment IS NOT TRUE AS can_go_on) state;
  RETURN NEXT description;
  IF may_claim THEN
    RETURN QUERY SELECT * FROM outdeck.claim(
      lane_queue, lane.floor, lane.provisional_floor, lane.long_writers, 'Infinity', max_rows, max_bytes);
  END IF;
END $$;

-- For each of these moments, which must be sorted, `first_id_after` it. Moments with no message between them share
-- one search.
CREATE FUNCTION outdeck.first_ids_after(moments timestamptz[]) RETURNS TABLE (moment timestamptz, next_id bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  next_at timestamptz := '-infinity';
BEGIN
  FOREACH moment IN ARRAY moments LOOP
    IF moment >= next_at THEN
      -- The answer is often among the next few messages.
      SELECT id, created_at INTO next_id, next_at
      FROM (SELECT id, created_at FROM outdeck.messages WHERE id > next_id ORDER BY id LIMIT 100) near
      WHERE created_at > moment LIMIT 1;
      IF NOT FOUND THEN
        next_id := outdeck.first_id_after(moment);
        next_at := coalesce((SELECT created_at FROM outdeck.messages WHERE id = next_id), 'infinity');
      END IF;
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION outdeck.enqueue(
  topic text,
  payload anycompatible,
  key text DEFAULT NULL,
  tenant text DEFAULT NULL,
  headers jsonb DEFAULT NULL,
  send_at timestamptz DEFAULT NULL,
  idempotency_key text DEFAULT NULL
) RETURNS uuid LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
  body text := payload::text;
  new_id uuid := outdeck.new_event_id();
  first_id uuid;
  checked json;
  refusal text;
  target record;
BEGIN
  FOR target IN SELECT r.queue, r.route_id, o.* FROM outdeck.outbox o, outdeck.resolve(topic) r LOOP
    -- The first queue's round also checks the event.
    IF checked IS NULL THEN
      refusal := CASE
        WHEN coalesce(btrim(topic, E' \t\r\n'), '') = '' THEN 'the topic is empty'
        WHEN body IS NULL THEN 'the payload is SQL NULL; pass JSON text, such as ''{}'' or ''null'''
        WHEN octet_length(body) > target.max_payload_bytes THEN
          format('the payload is %s bytes, over the limit of %s bytes', octet_length(body), target.max_payload_bytes)
        WHEN octet_length(topic) > 255 THEN 'the topic is longer than 255 bytes'
        WHEN octet_length(tenant) > 255 THEN 'the tenant is longer than 255 bytes'
        WHEN octet_length(key) > 1024 THEN 'the key is longer than 1024 bytes'
        WHEN octet_length(idempotency_key) > 1024 THEN 'the idempotency key is longer than 1024 bytes'
        WHEN jsonb_typeof(headers) NOT IN ('object', 'null') THEN 'the headers must be a JSON object'
        WHEN octet_length(headers::text) > 16384 THEN 'the headers are longer than 16384 bytes'
        WHEN send_at < '0001-01-02Z' OR send_at >= '9999-12-31Z' THEN 'send_at must be a finite time in the years 1 to 9999'
      END;
      IF refusal IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outdeck.enqueue: ' || refusal;
      END IF;
      checked := body::json;
      key := nullif(key, '');
      tenant := nullif(tenant, '');
      headers := nullif(headers, 'null');

      IF idempotency_key <> '' THEN
        INSERT INTO outdeck.idempotency_keys AS seen
        VALUES (topic, coalesce(tenant, ''), idempotency_key, new_id,
                greatest(now(), send_at) + target.idempotency_seconds * interval '1 s')
        ON CONFLICT ON CONSTRAINT idempotency_keys_pkey
        DO UPDATE SET event_id = excluded.event_id, expires_at = excluded.expires_at WHERE seen.expires_at <= now();
        IF NOT FOUND THEN
          SELECT seen.event_id INTO first_id FROM outdeck.idempotency_keys seen
          WHERE (seen.topic, seen.tenant, seen.key) = (topic, coalesce(tenant, ''), idempotency_key);
          RETURN first_id;
        END IF;
      END IF;
    END IF;

    -- One statement, so `ready` is locked before the id is drawn: the relay's watermark counts on it.
    IF send_at IS NULL OR send_at <= clock_timestamp() THEN
      WITH message AS (
        INSERT INTO outdeck.messages AS m (event_id, size, route_id, topic, queue, key, tenant, headers, payload)
        VALUES (new_id, octet_length(body), target.route_id, topic, target.queue, key, tenant, headers, body)
        RETURNING m.id, m.created_at
      )
      INSERT INTO outdeck.ready (id, due_at, queue, position)
      SELECT message.id, message.created_at, target.queue, message.id FROM message;
    ELSE
      WITH message AS (
        INSERT INTO outdeck.messages AS m (event_id, size, route_id, topic, queue, key, tenant, headers, payload)
        VALUES (new_id, octet_length(body), target.route_id, topic, target.queue, key, tenant, headers, body)
        RETURNING m.id
      )
      INSERT INTO outdeck.held (id, until, hold, queue, key, position)
      SELECT message.id, send_at, 'scheduled', target.queue, key, message.id FROM message;
    END IF;
  END LOOP;

  -- NOTIFY serialises commits, so only one transaction at a time sends it. Polling covers the others.
  -- A transaction that has notified cannot be prepared, so a server that allows that is only polled.
  IF target.notify AND current_setting('max_prepared_transactions') = '0' AND pg_try_advisory_xact_lock(1869968484, 1) THEN
    PERFORM pg_notify('outdeck', target.queue);
  END IF;
  RETURN new_id;
END $$;

-- step: chunks
-- 0.1.0 took due times that no date in JavaScript can hold, and began a scheduled event's idempotency window early.
WITH chunk AS (
  SELECT id, least(until, '9999-12-30Z') AS until FROM outdeck.held WHERE hold = 'scheduled' AND id > chunk_end ORDER BY id LIMIT 5000
), clamped AS (
  UPDATE outdeck.held h SET until = chunk.until FROM chunk WHERE h.id = chunk.id AND h.until > chunk.until
)
SELECT max(id) INTO chunk_end FROM chunk;

-- step: chunks
-- The keys have no id, so a chunk is 50 pages of their table.
UPDATE outdeck.idempotency_keys k SET expires_at = scheduled.expires_at
FROM (
  SELECT seen.ctid, (
    SELECT max(h.until) + (SELECT idempotency_seconds * interval '1 s' FROM outdeck.outbox)
    FROM outdeck.messages m JOIN outdeck.held h USING (id) WHERE m.event_id = seen.event_id AND h.hold = 'scheduled'
  ) AS expires_at
  FROM outdeck.idempotency_keys seen WHERE ctid >= format('(%s,0)', chunk_end)::tid AND ctid < format('(%s,0)', chunk_end + 50)::tid
  OFFSET 0
) scheduled
WHERE k.ctid = scheduled.ctid AND k.expires_at < scheduled.expires_at;
chunk_end := CASE WHEN chunk_end * current_setting('block_size')::int < pg_relation_size('outdeck.idempotency_keys')
  THEN chunk_end + 50 END;
