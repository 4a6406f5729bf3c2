-- The arguments of `enqueue`.
CREATE TYPE outdeck.event AS (
  topic text, payload text, key text, tenant text, headers jsonb, send_at timestamptz, idempotency_key text
);

-- Raises the first thing that is wrong with an event, or gives true.
CREATE FUNCTION outdeck.check_event(event outdeck.event, max_payload_bytes integer) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  refusal text := CASE
    WHEN coalesce(btrim(event.topic, E' \t\r\n'), '') = '' THEN 'the topic is empty'
    WHEN event.payload IS NULL THEN 'the payload is SQL NULL; pass JSON text, such as ''{}'' or ''null'''
    WHEN octet_length(event.payload) > max_payload_bytes THEN
      format('the payload is %s bytes, over the limit of %s bytes', octet_length(event.payload), max_payload_bytes)
    WHEN octet_length(event.topic) > 255 THEN 'the topic is longer than 255 bytes'
    WHEN octet_length(event.tenant) > 255 THEN 'the tenant is longer than 255 bytes'
    WHEN octet_length(event.key) > 1024 THEN 'the key is longer than 1024 bytes'
    WHEN octet_length(event.idempotency_key) > 1024 THEN 'the idempotency key is longer than 1024 bytes'
    WHEN jsonb_typeof(event.headers) NOT IN ('object', 'null') THEN 'the headers must be a JSON object'
    WHEN octet_length(event.headers::text) > 16384 THEN 'the headers are longer than 16384 bytes'
    WHEN event.send_at < '0001-01-02Z' OR event.send_at >= '9999-12-31Z' THEN 'send_at must be a finite time in the years 1 to 9999'
  END;
BEGIN
  IF refusal IS NOT NULL THEN
    RAISE invalid_parameter_value USING MESSAGE = 'outdeck.enqueue: ' || refusal;
  END IF;
  RETURN event.payload::json IS NOT NULL;
END $$;

-- A version 7 UUID with the time to a fraction of a millisecond, so that the index on event ids grows only at its end.
CREATE OR REPLACE FUNCTION outdeck.new_event_id() RETURNS uuid LANGUAGE sql VOLATILE AS $$
  SELECT (
    overlay(lpad(to_hex(floor(date_part('epoch', clock_timestamp()) * 4096000)::bigint), 15, '0') PLACING '7' FROM 13 FOR 0)
    || substr(gen_random_uuid()::text, 20))::uuid
$$;

-- Gives `new_id` if the event's idempotency key is free, and otherwise the id of the event that has the key.
CREATE FUNCTION outdeck.take_idempotency_key(event outdeck.event, new_id uuid, seconds integer) RETURNS uuid
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outdeck.idempotency_keys AS seen
  VALUES (event.topic, coalesce(event.tenant, ''), event.idempotency_key, new_id,
          greatest(now(), event.send_at) + seconds * interval '1 s')
  ON CONFLICT ON CONSTRAINT idempotency_keys_pkey
  DO UPDATE SET event_id = excluded.event_id, expires_at = excluded.expires_at WHERE seen.expires_at <= now();
  IF FOUND THEN RETURN new_id; END IF;
  RETURN (SELECT event_id FROM outdeck.idempotency_keys
          WHERE (topic, tenant, key) = (event.topic, coalesce(event.tenant, ''), event.idempotency_key));
END $$;

-- NOTIFY serialises commits, so only one transaction at a time sends it. Polling covers the others.
-- A transaction that has notified cannot be prepared, so a server that allows that is only polled.
CREATE FUNCTION outdeck.may_notify() RETURNS boolean LANGUAGE sql VOLATILE AS $$
  SELECT current_setting('max_prepared_transactions') = '0' AND pg_try_advisory_xact_lock(1869968484, 1)
$$;

-- Does for many events what `enqueue` does for one, and gives their ids in order.
CREATE FUNCTION outdeck.store_events(events outdeck.event[]) RETURNS uuid[] LANGUAGE plpgsql
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  settings outdeck.outbox;
  ids uuid[];
  queues text[];
BEGIN
  SELECT * INTO settings FROM outdeck.outbox;
  -- One statement, so `ready` is locked before an id is drawn: the relay's watermark counts on it.
  WITH checked AS MATERIALIZED (
    SELECT event, row_number() OVER () AS ordinal, outdeck.new_event_id() AS new_id
    FROM (SELECT unnest(events) AS event) given WHERE outdeck.check_event(event, settings.max_payload_bytes)
  ), identified AS MATERIALIZED (
    SELECT (event).*, ordinal, new_id, CASE WHEN (event).idempotency_key <> ''
      THEN outdeck.take_idempotency_key(event, new_id, settings.idempotency_seconds) ELSE new_id END AS event_id
    FROM checked
  ), fresh AS NOT MATERIALIZED (
    SELECT * FROM identified WHERE event_id = new_id
  ), targets AS MATERIALIZED (
    SELECT * FROM (SELECT DISTINCT topic FROM fresh) topics, outdeck.resolve(topic)
  ), numbered AS MATERIALIZED (
    -- Every row has a partner. FULL only rules out a nested loop, which would be slow for many topics.
    SELECT nextval('outdeck.messages_id_seq') AS id, clock_timestamp() AS created_at, *
    FROM (SELECT * FROM fresh FULL JOIN targets USING (topic) ORDER BY ordinal, queue) ordered
  ), stored AS (
    INSERT INTO outdeck.messages (id, created_at, event_id, size, route_id, topic, queue, key, tenant, headers, payload)
    SELECT id, created_at, event_id, octet_length(payload), route_id, topic, queue,
           nullif(key, ''), nullif(tenant, ''), nullif(headers, 'null'), payload
    FROM numbered
  ), due AS (
    INSERT INTO outdeck.ready (id, due_at, queue, position)
    SELECT id, created_at, queue, id FROM numbered WHERE send_at > created_at IS NOT TRUE
  ), scheduled AS (
    INSERT INTO outdeck.held (id, until, hold, queue, key, position)
    SELECT id, send_at, 'scheduled', queue, nullif(key, ''), id FROM numbered WHERE send_at > created_at
  )
  SELECT ARRAY(SELECT event_id FROM identified ORDER BY ordinal), ARRAY(SELECT DISTINCT queue FROM targets) INTO ids, queues;

  IF settings.notify AND queues <> '{}' AND outdeck.may_notify() THEN
    PERFORM pg_notify('outdeck', queue) FROM unnest(queues) queue;
  END IF;
  RETURN ids;
END $$;

CREATE TYPE outdeck.route_match AS (queue text, route_id integer);

-- Postgres prepares each statement anew for every call, and each expression for every transaction that reaches it.
-- So the usual event meets one read, one write and a few short expressions.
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
  body text;
  new_id uuid;
  event_id uuid;
  event outdeck.event;
  max_bytes integer;
  key_seconds integer;
  notifies boolean;
  matches outdeck.route_match[];
  queue text;
BEGIN
  IF topic IS NULL THEN
    -- A call from `enqueue_many`, which reads the ids back.
    IF pg_typeof(payload) = 'outdeck.event[]'::regtype THEN
      PERFORM set_config('outdeck.event_ids', outdeck.store_events(payload)::text, true);
      RETURN NULL;
    END IF;
  END IF;

  -- No cast: a caller can define one for a type of its own, and it would run with the rights of this function's owner.
  body := CASE WHEN payload IS NULL THEN NULL
    WHEN pg_typeof(payload) = 'boolean'::regtype THEN (concat(payload) = 't')::text ELSE concat(payload) END;
  new_id := outdeck.new_event_id();
  SELECT o.max_payload_bytes, o.idempotency_seconds, o.notify,
         ARRAY(SELECT (r.queue, r.id)::outdeck.route_match FROM outdeck.routes r WHERE topic LIKE r.like_pattern)
  INTO max_bytes, key_seconds, notifies, matches FROM outdeck.outbox o;

  -- An event without options whose names together fit the smallest limit needs no further check.
  IF (headers IS NULL AND send_at IS NULL AND idempotency_key IS NULL AND btrim(topic, E' \t\r\n') <> ''
      AND octet_length(concat(topic, key, tenant)) <= 255 AND octet_length(body) <= max_bytes AND body::json IS NOT NULL
  ) IS NOT TRUE THEN
    event := (topic, body, key, tenant, headers, send_at, idempotency_key);
    IF outdeck.check_event(event, max_bytes) AND idempotency_key <> '' THEN
      event_id := outdeck.take_idempotency_key(event, new_id, key_seconds);
      IF event_id IS DISTINCT FROM new_id THEN RETURN event_id; END IF;
    END IF;
    headers := nullif(headers, 'null');
    IF send_at > clock_timestamp() THEN
      WITH m AS (
        INSERT INTO outdeck.messages AS m (event_id, size, route_id, topic, queue, key, tenant, headers, payload)
        SELECT new_id, octet_length(body), r.route_id, topic, r.queue, nullif(key, ''), nullif(tenant, ''), headers, body
        FROM outdeck.resolve(topic) r RETURNING m.id, m.queue, m.key
      )
      INSERT INTO outdeck.held (id, until, hold, queue, key, position) SELECT m.id, send_at, 'scheduled', m.queue, m.key, m.id FROM m;
      IF notifies AND outdeck.may_notify() THEN PERFORM pg_notify('outdeck', r.queue) FROM outdeck.resolve(topic) r; END IF;
      RETURN new_id;
    END IF;
  END IF;

  -- Both inserts are one statement, so `ready` is locked before an id is drawn: the relay's watermark counts on it.
  -- `resolve` costs a sort, and has something to decide only where several routes match.
  IF cardinality(matches) > 1 THEN
    WITH m AS (
      INSERT INTO outdeck.messages AS m (event_id, size, route_id, topic, queue, key, tenant, headers, payload)
      SELECT new_id, octet_length(body), r.route_id, topic, r.queue, nullif(key, ''), nullif(tenant, ''), headers, body
      FROM outdeck.resolve(topic) r RETURNING m.id, m.created_at, m.queue
    )
    INSERT INTO outdeck.ready (id, due_at, queue, position) SELECT m.id, m.created_at, m.queue, m.id FROM m;
    IF notifies AND outdeck.may_notify() THEN PERFORM pg_notify('outdeck', r.queue) FROM unnest(matches) r; END IF;
  ELSE
    queue := coalesce(matches[1].queue, topic);
    WITH m AS (
      INSERT INTO outdeck.messages AS m (event_id, size, route_id, topic, queue, key, tenant, headers, payload)
      VALUES (new_id, octet_length(body), matches[1].route_id, topic, queue, nullif(key, ''), nullif(tenant, ''), headers, body)
      RETURNING m.id, m.created_at
    )
    INSERT INTO outdeck.ready (id, due_at, queue, position) SELECT m.id, m.created_at, queue, m.id FROM m;
    -- An assignment, because PERFORM would run a whole query.
    notifies := notifies AND outdeck.may_notify() AND pg_notify('outdeck', queue) IS NOT NULL;
  END IF;
  RETURN new_id;
END $$;

-- Writes events with one insert, and gives their ids in order. It has only its caller's rights and goes through
-- `enqueue`, so the one grant on that function decides who may write events.
CREATE FUNCTION outdeck.enqueue_many(events outdeck.event[]) RETURNS SETOF uuid LANGUAGE plpgsql AS $$
BEGIN
  PERFORM outdeck.enqueue(NULL, events);
  RETURN QUERY SELECT unnest(current_setting('outdeck.event_ids')::uuid[]);
END $$;
GRANT EXECUTE ON FUNCTION outdeck.enqueue_many TO PUBLIC;
GRANT USAGE ON TYPE outdeck.event TO PUBLIC;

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
