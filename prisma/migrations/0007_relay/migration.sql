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
