-- The outbox. `messages` holds what an event says and is written once. Where a message stands is a
-- lean row in exactly one of `ready`, `held` and `sent`, so the relay moves bytes, not payloads.

CREATE TABLE outdeck.outbox (
  singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
  id uuid NOT NULL DEFAULT gen_random_uuid(),
  max_payload_bytes integer NOT NULL DEFAULT 8388608,
  idempotency_seconds integer NOT NULL DEFAULT 604800,
  overdue_seconds integer NOT NULL DEFAULT 60,
  completed_job_seconds integer NOT NULL DEFAULT 3600,
  notify boolean NOT NULL DEFAULT true
);
INSERT INTO outdeck.outbox DEFAULT VALUES;

-- The Redis that this outbox relays to. Empty until the first relay.
CREATE TABLE outdeck.redis_binding (
  singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
  marker uuid NOT NULL,
  prefix text NOT NULL,
  addresses text[] NOT NULL,
  bound_at timestamptz NOT NULL DEFAULT now(),
  -- When a running worker last saw the marker there.
  watched_at timestamptz
);

CREATE TABLE outdeck.routes (
  id serial PRIMARY KEY,
  pattern text NOT NULL,
  like_pattern text NOT NULL,
  queue text NOT NULL,
  job_options jsonb NOT NULL DEFAULT '{}',
  max_bytes integer,
  updated_at timestamptz NOT NULL DEFAULT now(),
  UNIQUE (pattern, queue)
);

CREATE TABLE outdeck.messages (
  id bigserial PRIMARY KEY,
  event_id uuid NOT NULL,
  -- When the row entered the outbox. It rises with id, which `first_id_after` relies on.
  created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  delivery bigint NOT NULL DEFAULT 1,
  size integer NOT NULL,
  route_id integer,
  topic text COLLATE "C" NOT NULL,
  queue text COLLATE "C" NOT NULL,
  key text COLLATE "C",
  tenant text COLLATE "C",
  replay_of bigint,
  -- What sets this message's job apart from its route's: {name, options, reprocess}.
  job jsonb,
  headers jsonb,
  -- Text, because jsonb would reorder keys and rewrite numbers.
  payload text NOT NULL
);
CREATE INDEX messages_event_id_idx ON outdeck.messages (event_id);
CREATE INDEX messages_topic_id_idx ON outdeck.messages (topic, id);
CREATE INDEX messages_queue_id_idx ON outdeck.messages (queue, id);
CREATE INDEX messages_key_id_idx ON outdeck.messages (key, id) WHERE key IS NOT NULL;
CREATE INDEX messages_tenant_id_idx ON outdeck.messages (tenant, id) WHERE tenant IS NOT NULL;

-- Numbers every delivery after a message's first, so a job id is never used twice.
CREATE SEQUENCE outdeck.deliveries START 2;

-- Due messages, in the order in which their jobs must be added.
CREATE TABLE outdeck.ready (
  id bigint NOT NULL UNIQUE,
  due_at timestamptz NOT NULL,
  attempts smallint NOT NULL DEFAULT 0,
  queue text COLLATE "C" NOT NULL,
  -- Drawn from the sequence of message ids. Fractions fit scheduled messages between them.
  position numeric NOT NULL,
  PRIMARY KEY (queue, position)
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
CREATE INDEX ready_queue_due_at_idx ON outdeck.ready (queue, due_at);

CREATE TYPE outdeck.hold AS ENUM ('scheduled', 'retrying', 'failed', 'blocked', 'consumer', 'discarded');

-- Messages that wait for a time or a person, kept out of the claim's path.
CREATE TABLE outdeck.held (
  id bigint PRIMARY KEY,
  since timestamptz NOT NULL DEFAULT now(),
  until timestamptz,
  -- For a consumer failure: when its job was confirmed.
  sent_at timestamptz,
  hold outdeck.hold NOT NULL,
  attempts smallint NOT NULL DEFAULT 0,
  queue text COLLATE "C" NOT NULL,
  key text COLLATE "C",
  position numeric NOT NULL,
  error text,
  error_group text COLLATE "C",
  stack text,
  reason text
);
CREATE INDEX held_hold_id_idx ON outdeck.held (hold, id);
CREATE INDEX held_error_group_idx ON outdeck.held (error_group, hold, queue, id, since) WHERE error_group IS NOT NULL;
CREATE INDEX held_queue_until_idx ON outdeck.held (queue, until) WHERE until IS NOT NULL;
CREATE INDEX held_queue_key_position_idx ON outdeck.held (queue, key, position)
  WHERE hold IN ('retrying', 'failed', 'blocked');

CREATE TYPE outdeck.outcome AS ENUM ('completed', 'gone');

CREATE TABLE outdeck.sent (
  id bigint PRIMARY KEY,
  sent_at timestamptz NOT NULL,
  batch bigint NOT NULL,
  -- Null until the message is settled.
  outcome outdeck.outcome,
  queue text COLLATE "C" NOT NULL,
  position numeric NOT NULL
);
CREATE INDEX sent_queue_batch_idx ON outdeck.sent (queue, batch) WHERE outcome IS NULL;

-- One row per queue. Whoever holds its row lock may move that queue's undelivered messages.
CREATE TABLE outdeck.lanes (
  queue text COLLATE "C" PRIMARY KEY,
  -- The batch that the queue's receipt in Redis must name when both sides agree.
  last_batch bigint NOT NULL DEFAULT 0,
  -- The highest batch number ever used. It stays when a loss sets last_batch back.
  batch_counter bigint NOT NULL DEFAULT 0,
  -- No ready row lies at or below this position, so claims skip the dead rows there.
  floor numeric NOT NULL DEFAULT 0,
  last_sent_at timestamptz
) WITH (fillfactor = 20);

-- Kept apart from `lanes` so that a pause never waits for the relay's lock.
CREATE TABLE outdeck.queues (
  name text COLLATE "C" PRIMARY KEY,
  paused_at timestamptz,
  -- 'infinity' for a pause with no end; in the past once resumed.
  paused_until timestamptz,
  paused_by text,
  pause_reason text,
  max_depth integer,
  -- Renewed by the relay while back-pressure holds, so it lapses when no worker runs.
  throttled_until timestamptz,
  failing_since timestamptz,
  error text
);

CREATE TABLE outdeck.idempotency_keys (
  topic text COLLATE "C" NOT NULL,
  tenant text COLLATE "C" NOT NULL,
  key text COLLATE "C" NOT NULL,
  event_id uuid NOT NULL,
  expires_at timestamptz NOT NULL,
  PRIMARY KEY (topic, tenant, key)
);
CREATE INDEX idempotency_keys_expires_at_idx ON outdeck.idempotency_keys (expires_at);

-- What happened to a message beyond being committed and sent.
CREATE TABLE outdeck.steps (
  id bigserial PRIMARY KEY,
  message_id bigint NOT NULL,
  at timestamptz NOT NULL DEFAULT now(),
  kind text NOT NULL,
  actor text,
  note text,
  detail jsonb
);
CREATE INDEX steps_message_id_idx ON outdeck.steps (message_id);

CREATE TABLE outdeck.audit (
  id bigserial PRIMARY KEY,
  at timestamptz NOT NULL DEFAULT now(),
  actor text NOT NULL,
  actor_kind text NOT NULL,
  action text NOT NULL,
  target text NOT NULL,
  reason text,
  detail jsonb
);

-- Each time a queue's receipt showed that Redis had lost confirmed jobs.
CREATE TABLE outdeck.incidents (
  id serial PRIMARY KEY,
  noticed_at timestamptz NOT NULL DEFAULT now(),
  queue text NOT NULL,
  messages integer NOT NULL,
  resent boolean NOT NULL
);

-- Appended by the relay with step 0, then folded into wider steps.
CREATE TABLE outdeck.rollups (
  id bigserial PRIMARY KEY,
  at timestamptz NOT NULL,
  step_seconds integer NOT NULL DEFAULT 0,
  arrived integer NOT NULL DEFAULT 0,
  sent integer NOT NULL DEFAULT 0,
  oldest_due_at timestamptz,
  queue text COLLATE "C" NOT NULL,
  latency integer[],
  -- Folding rounds `at` down, so the lag that its rows saw is kept apart.
  peak_lag_seconds real
);
CREATE INDEX rollups_step_seconds_at_idx ON outdeck.rollups (step_seconds, at);

CREATE TABLE outdeck.workers (
  id uuid PRIMARY KEY,
  host text NOT NULL,
  pid integer NOT NULL,
  version text NOT NULL,
  started_at timestamptz NOT NULL DEFAULT now(),
  seen_at timestamptz NOT NULL DEFAULT now(),
  stopped_at timestamptz,
  sent bigint NOT NULL DEFAULT 0,
  loops jsonb NOT NULL DEFAULT '{}'
);

-- Leases for work that one process at a time should do.
CREATE TABLE outdeck.duties (
  name text PRIMARY KEY,
  holder uuid NOT NULL,
  taken_until timestamptz NOT NULL
);

-- Exact counts of `sent` and of each hold: sum(delta) by queue and place. Rows are only appended,
-- so writers never wait for each other, and a loop folds them.
CREATE TABLE outdeck.tallies (
  id bigserial PRIMARY KEY,
  delta bigint NOT NULL,
  queue text COLLATE "C" NOT NULL,
  place text NOT NULL
);

CREATE FUNCTION outdeck.tally_sent() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outdeck.tallies (queue, place, delta)
  SELECT queue, 'sent', count(*) * TG_ARGV[0]::integer FROM changed GROUP BY queue;
  RETURN NULL;
END $$;
CREATE TRIGGER tally_insert AFTER INSERT ON outdeck.sent REFERENCING NEW TABLE AS changed
  FOR EACH STATEMENT EXECUTE FUNCTION outdeck.tally_sent('1');
CREATE TRIGGER tally_delete AFTER DELETE ON outdeck.sent REFERENCING OLD TABLE AS changed
  FOR EACH STATEMENT EXECUTE FUNCTION outdeck.tally_sent('-1');

CREATE FUNCTION outdeck.tally_held() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outdeck.tallies (queue, place, delta)
  SELECT queue, hold::text, count(*) * TG_ARGV[0]::integer FROM changed GROUP BY queue, hold;
  RETURN NULL;
END $$;
CREATE TRIGGER tally_insert AFTER INSERT ON outdeck.held REFERENCING NEW TABLE AS changed
  FOR EACH STATEMENT EXECUTE FUNCTION outdeck.tally_held('1');
CREATE TRIGGER tally_delete AFTER DELETE ON outdeck.held REFERENCING OLD TABLE AS changed
  FOR EACH STATEMENT EXECUTE FUNCTION outdeck.tally_held('-1');
CREATE TRIGGER tally_update_to AFTER UPDATE ON outdeck.held REFERENCING NEW TABLE AS changed
  FOR EACH STATEMENT EXECUTE FUNCTION outdeck.tally_held('1');
CREATE TRIGGER tally_update_from AFTER UPDATE ON outdeck.held REFERENCING OLD TABLE AS changed
  FOR EACH STATEMENT EXECUTE FUNCTION outdeck.tally_held('-1');

-- The queues that a topic goes to. Where several patterns name one queue, the longest gives the options.
CREATE FUNCTION outdeck.resolve(topic text) RETURNS TABLE (queue text, route_id integer)
LANGUAGE sql STABLE ROWS 1 AS $$
  SELECT DISTINCT ON (r.queue) coalesce(r.queue, topic), r.id
  FROM (SELECT) one LEFT JOIN outdeck.routes r ON topic LIKE r.like_pattern
  ORDER BY r.queue, r.pattern = topic DESC, length(r.pattern) DESC, r.id
$$;

-- The lowest id of a message created after `moment`, or null. A binary search on the primary key
-- spares producers an index on time.
CREATE FUNCTION outdeck.first_id_after(moment timestamptz) RETURNS bigint LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
  low bigint := (SELECT min(id) FROM outdeck.messages);
  high bigint := (SELECT max(id) FROM outdeck.messages);
  middle bigint := high;
  probe record;
  found_id bigint;
BEGIN
  WHILE low <= high LOOP
    SELECT id, created_at INTO probe FROM outdeck.messages WHERE id >= middle ORDER BY id LIMIT 1;
    IF probe.created_at > moment THEN
      found_id := probe.id;
      high := middle - 1;
    ELSE
      low := probe.id + 1;
    END IF;
    middle := (low + high) / 2;
  END LOOP;
  RETURN found_id;
END $$;

-- A version 7 UUID: time first, so that the index on event ids grows at one end.
CREATE FUNCTION outdeck.new_event_id() RETURNS uuid LANGUAGE sql VOLATILE AS $$
  SELECT encode(
    set_bit(set_bit(
      overlay(uuid_send(gen_random_uuid())
        PLACING substr(int8send((date_part('epoch', clock_timestamp()) * 1000)::bigint), 3) FROM 1),
    52, 1), 53, 1), 'hex')::uuid
$$;

CREATE FUNCTION outdeck.enqueue(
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
        WHEN NOT isfinite(send_at) THEN 'send_at must be a finite time'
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
        VALUES (topic, coalesce(tenant, ''), idempotency_key, new_id, now() + target.idempotency_seconds * interval '1 s')
        ON CONFLICT ON CONSTRAINT idempotency_keys_pkey
        DO UPDATE SET event_id = excluded.event_id, expires_at = excluded.expires_at WHERE seen.expires_at <= now();
        IF NOT FOUND THEN
          SELECT seen.event_id INTO first_id FROM outdeck.idempotency_keys seen
          WHERE (seen.topic, seen.tenant, seen.key) = (topic, coalesce(tenant, ''), idempotency_key);
          RETURN first_id;
        END IF;
      END IF;
    END IF;

    -- One statement, so `ready` is locked before the id is drawn: the relay's horizon counts on it.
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
  IF target.notify AND pg_try_advisory_xact_lock(1869968484, 1) THEN
    PERFORM pg_notify('outdeck', target.queue);
  END IF;
  RETURN new_id;
END $$;
REVOKE EXECUTE ON FUNCTION outdeck.enqueue FROM PUBLIC;

-- The relay's hot statements are functions, whose plans are kept also behind PgBouncer. `ready` swings between
-- empty and huge faster than statistics follow, so the plans are pinned to the indexes.

CREATE FUNCTION outdeck.due_lanes() RETURNS TABLE (queue text, is_new boolean) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN QUERY
  SELECT l.queue, false FROM outdeck.lanes l
  WHERE coalesce((SELECT q.paused_until <= now() FROM outdeck.queues q WHERE q.name = l.queue), true)
    AND (EXISTS (SELECT FROM outdeck.ready r WHERE r.queue = l.queue AND r.position > l.floor ORDER BY r.position OFFSET 0)
      OR EXISTS (SELECT FROM outdeck.held h WHERE h.queue = l.queue AND h.until <= now() OFFSET 0))
  UNION ALL
  -- A queue without a lane is found between the known ones, where there are no dead rows to step over.
  SELECT NULL, true FROM (
    SELECT name AS low, lead(name, 1, repeat(chr(1114111), 64)) OVER (ORDER BY name) AS high
    FROM (SELECT '' COLLATE "C" AS name UNION ALL SELECT l.queue FROM outdeck.lanes l) known
  ) gap
  WHERE EXISTS (SELECT FROM outdeck.ready r WHERE r.queue > gap.low AND r.queue < gap.high OFFSET 0)
     OR EXISTS (SELECT FROM outdeck.held h WHERE h.queue > gap.low AND h.queue < gap.high AND h.until IS NOT NULL OFFSET 0);
END $$;

-- Makes a transaction that holds a lane end by itself if its client freezes.
CREATE FUNCTION outdeck.limit_lane_hold() RETURNS text LANGUAGE sql AS $$
  SELECT set_config('idle_in_transaction_session_timeout', '15s', true) || set_config('application_name', 'outdeck lane', true)
$$;

-- Locks a lane and describes it, or gives null while another transaction has it.
CREATE FUNCTION outdeck.take_lane(lane_queue text) RETURNS json LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  lane outdeck.lanes;
  -- Later than the turn's snapshot, which now() is not.
  moment timestamptz := clock_timestamp();
BEGIN
  SELECT * INTO lane FROM outdeck.lanes WHERE queue = lane_queue FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN RETURN NULL; END IF;
  RETURN (
    SELECT json_build_object(
      'queue', lane.queue, 'lastBatch', lane.last_batch, 'batchCounter', lane.batch_counter, 'floor', lane.floor::text,
      'outboxId', o.id, 'marker', (SELECT marker FROM outdeck.redis_binding),
      'nowMs', date_part('epoch', clock_timestamp()) * 1000,
      'isPaused', coalesce(q.paused_until > now(), false),
      'isFailing', q.error IS NOT NULL,
      'maxDepth', q.max_depth,
      'throttledForMs', coalesce(date_part('epoch', q.throttled_until - now()) * 1000, 0),
      'resumedMs', date_part('epoch', least(now(), coalesce(greatest(q.paused_until, q.throttled_until), 'epoch'))) * 1000,
      'hasDue', EXISTS (SELECT FROM outdeck.held h WHERE h.queue = lane.queue AND h.until <= moment),
      'hasBlockers', EXISTS (
        SELECT FROM outdeck.held h
        WHERE h.queue = lane.queue AND h.key IS NOT NULL AND h.hold IN ('retrying', 'failed', 'blocked')),
      'routes', (
        SELECT coalesce(json_object_agg(r.id, json_build_object('options', r.job_options, 'maxBytes', r.max_bytes)), '{}')
        FROM outdeck.routes r WHERE r.queue = lane.queue))
    FROM outdeck.outbox o LEFT JOIN outdeck.queues q ON q.name = lane.queue);
END $$;

-- Takes a lane's next messages out of `ready`: at least one, and otherwise within both bounds.
CREATE FUNCTION outdeck.claim(
  lane_queue text, after numeric, up_to numeric, max_rows integer, max_bytes integer, check_keys boolean
) RETURNS TABLE (
  id bigint, "position" numeric, due_ms double precision, attempts smallint, job_id text, topic text, key text,
  tenant text, headers text, job text, route_id integer, size integer, payload text
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET enable_memoize = off SET jit = off SET plan_cache_mode = force_generic_plan SET work_mem = '16MB' AS $$
#variable_conflict use_column
BEGIN
  RETURN QUERY
  WITH batch AS (
    SELECT * FROM (
      SELECT r.ctid AS place, r.position, r.due_at, r.attempts, m.*,
             sum(m.size) OVER (ORDER BY r.position ROWS UNBOUNDED PRECEDING) - m.size AS bytes_ahead
      FROM outdeck.ready r JOIN outdeck.messages m ON m.id = r.id
      WHERE r.queue = lane_queue AND r.position > after AND r.position <= up_to
      ORDER BY r.position LIMIT max_rows
    ) head WHERE bytes_ahead < max_bytes
  ), taken AS (
    DELETE FROM outdeck.ready WHERE ctid = ANY (ARRAY(SELECT place FROM batch))
  )
  SELECT b.id, b.position, round(date_part('epoch', b.due_at) * 1000), b.attempts, b.event_id::text || '-' || b.delivery::text,
         b.topic, b.key, b.tenant, b.headers::text, b.job::text, b.route_id, b.size,
         -- No payload marks a message that must wait behind an earlier one of its key.
         CASE WHEN NOT (check_keys AND EXISTS (
           SELECT FROM outdeck.held h
           WHERE h.queue = lane_queue AND h.key = b.key AND h.position < b.position
             AND h.hold IN ('retrying', 'failed', 'blocked')
         )) THEN b.payload END
  FROM batch b ORDER BY b.position;
END $$;
