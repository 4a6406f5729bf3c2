ALTER TABLE outdeck.messages
  -- The event that caused this one, and the first event of their chain. Both are null where nothing did.
  ADD caused_by uuid,
  ADD root_event_id uuid,
  -- The queue on which the cause was being handled, where the inbox has said so.
  ADD caused_in text;

-- step: transaction
-- True for a discarded message that the application cancelled or replaced. Nothing may bring it back.
ALTER TABLE outdeck.held ADD is_cancelled boolean;

-- step: transaction
-- The arguments of `enqueue`.
CREATE TYPE outdeck.event AS (
  topic text, payload text, key text, tenant text, headers jsonb, send_at timestamptz, idempotency_key text,
  job jsonb, caused_by uuid, replace boolean
);

CREATE FUNCTION outdeck.is_whole_number(value jsonb, lowest integer, highest integer) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN jsonb_typeof(value) <> 'number' THEN false
    ELSE value::numeric BETWEEN lowest AND highest AND value::numeric = trunc(value::numeric) END
$$;

-- Checks the argument `job`, and gives it as `messages.job` holds it. The limits are those of a route's options.
CREATE FUNCTION outdeck.checked_job(given jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
  job jsonb := jsonb_strip_nulls(given);
  -- BullMQ takes a bare number for a fixed delay.
  backoff jsonb := CASE jsonb_typeof(job -> 'backoff')
    WHEN 'number' THEN jsonb_build_object('type', 'fixed', 'delay', job -> 'backoff') ELSE job -> 'backoff' END;
  refusal text;
BEGIN
  IF job IN ('null', '{}') THEN RETURN NULL; END IF;
  refusal := CASE
    WHEN jsonb_typeof(job) <> 'object' THEN 'job must be a JSON object, such as {"attempts": 5}'
    WHEN job ? 'delay' THEN 'job has no option "delay"; pass send_at'
    WHEN job ? 'jobId' THEN 'job has no option "jobId"; pass idempotency_key'
    WHEN job - '{name,priority,attempts,backoff}'::text[] <> '{}' THEN format(
      'job has no option "%s"; it takes name, priority, attempts and backoff',
      left(jsonb_path_query_first(job - '{name,priority,attempts,backoff}'::text[], '$.keyvalue().key') #>> '{}', 100))
    WHEN jsonb_typeof(job -> 'name') <> 'string' OR octet_length(job ->> 'name') NOT BETWEEN 1 AND 255 THEN
      'job.name must be a string of 1 to 255 bytes'
    WHEN NOT outdeck.is_whole_number(job -> 'priority', 0, 2097151) THEN 'job.priority must be a whole number from 0 to 2097151'
    WHEN NOT outdeck.is_whole_number(job -> 'attempts', 1, 10000) THEN 'job.attempts must be a whole number from 1 to 10000'
    WHEN backoff IS NULL THEN NULL
    WHEN jsonb_typeof(backoff -> 'type') IS DISTINCT FROM 'string' OR length(backoff ->> 'type') NOT BETWEEN 1 AND 100 THEN
      'job.backoff must be a number of milliseconds, or an object such as {"type": "exponential", "delay": 1000}'
    WHEN backoff - '{type,delay,jitter}'::text[] <> '{}' THEN 'job.backoff takes only type, delay and jitter'
    -- Only a consumer's own strategy can do without a delay.
    WHEN NOT coalesce(outdeck.is_whole_number(backoff -> 'delay', 0, 2147483647), backoff ->> 'type' NOT IN ('fixed', 'exponential')) THEN
      'job.backoff needs a delay in whole milliseconds, from 0 to 2147483647'
    WHEN jsonb_typeof(backoff -> 'jitter') <> 'number' OR backoff -> 'jitter' NOT BETWEEN '0' AND '1' THEN
      'job.backoff.jitter must be a number from 0 to 1'
  END;
  IF refusal IS NOT NULL THEN
    RAISE invalid_parameter_value USING MESSAGE = 'outdeck.enqueue: ' || refusal;
  END IF;
  RETURN jsonb_set_lax(job, '{backoff}', backoff, null_value_treatment => 'return_target');
END $$;

-- The event that the calling transaction is handling. The SDK's inbox names it.
CREATE FUNCTION outdeck.handled_event() RETURNS uuid LANGUAGE sql STABLE AS $$
  SELECT nullif(current_setting('outdeck.caused_by', true), '')::uuid
$$;

-- The queue on which the calling transaction is handling that event, if it is.
CREATE FUNCTION outdeck.handled_in(cause uuid) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN cause = outdeck.handled_event() THEN nullif(left(current_setting('outdeck.caused_in', true), 255), '') END
$$;

-- The first event of an event's chain. An event that this outbox does not hold begins a chain.
CREATE FUNCTION outdeck.root_of(cause uuid) RETURNS uuid LANGUAGE plpgsql STABLE STRICT SET enable_seqscan = off AS $$
BEGIN
  RETURN coalesce((SELECT root_event_id FROM outdeck.messages WHERE event_id = cause LIMIT 1), cause);
END $$;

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
    WHEN event.replace AND coalesce(event.idempotency_key, '') = '' THEN 'replace needs the idempotency key of the event to replace'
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

-- Gives the event's idempotency key to `new_id` if it is free, or if the event replaces another.
-- Returns the id of the event that had the key, or null if it was free.
CREATE FUNCTION outdeck.take_idempotency_key(event outdeck.event, new_id uuid, seconds integer) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
  expiry timestamptz := greatest(now(), event.send_at) + seconds * interval '1 s';
  earlier_id uuid;
BEGIN
  INSERT INTO outdeck.idempotency_keys AS seen
  VALUES (event.topic, coalesce(event.tenant, ''), event.idempotency_key, new_id, expiry)
  ON CONFLICT ON CONSTRAINT idempotency_keys_pkey
  DO UPDATE SET event_id = excluded.event_id, expires_at = excluded.expires_at WHERE seen.expires_at <= now();
  IF FOUND THEN RETURN NULL; END IF;
  SELECT event_id INTO earlier_id FROM outdeck.idempotency_keys
  WHERE (topic, tenant, key) = (event.topic, coalesce(event.tenant, ''), event.idempotency_key);
  IF event.replace THEN
    UPDATE outdeck.idempotency_keys SET event_id = new_id, expires_at = expiry
    WHERE (topic, tenant, key) = (event.topic, coalesce(event.tenant, ''), event.idempotency_key);
  END IF;
  RETURN earlier_id;
END $$;

-- The ids of an event's messages, if none of them can have reached Redis. Otherwise null.
-- A due message may have: a worker that died has left it scheduled, though it had added the job.
CREATE FUNCTION outdeck.cancellable_messages(event uuid) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    SELECT array_agg(m.id) FROM outdeck.messages m LEFT JOIN LATERAL (SELECT * FROM outdeck.held WHERE id = m.id LIMIT 1) h ON true
    WHERE m.event_id = event
    HAVING bool_and((
      h.is_cancelled OR clock_timestamp() < CASE h.hold
        WHEN 'scheduled' THEN h.until
        WHEN 'discarded' THEN (SELECT (detail ->> 'sendAt')::timestamptz FROM outdeck.steps
                               WHERE message_id = m.id AND kind = 'purged' ORDER BY steps.id + 0 DESC LIMIT 1) END
      -- This step is all that is left of a message that was sent early to another queue.
      AND NOT EXISTS (SELECT FROM outdeck.steps WHERE message_id = m.id AND kind = 'sibling-deleted' OFFSET 0)
    ) IS TRUE));
END $$;

-- Discards all of an event's messages for good, or none, and says which. It never locks `ready` or a lane, so the
-- caller's open transaction holds up neither the watermark nor the relay, which passes over the locked rows.
CREATE FUNCTION outdeck.cancel_messages(event uuid, replaced_by uuid) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  ids bigint[] := outdeck.cancellable_messages(event);
  locked_ids bigint[] := '{}';
BEGIN
  IF ids IS NULL THEN RETURN false; END IF;
  BEGIN
    -- While this waits for a lock, the event may become due, or be sent early or copied to another queue.
    WHILE NOT ids <@ locked_ids LOOP
      PERFORM FROM outdeck.held WHERE id = ANY (ids) ORDER BY id FOR UPDATE;
      locked_ids := ids;
      ids := outdeck.cancellable_messages(event);
      IF ids IS NULL THEN RAISE no_data_found; END IF;
    END LOOP;
    WITH cancelled AS (
      UPDATE outdeck.held SET hold = 'discarded', is_cancelled = true, since = now(), until = NULL, reason = NULL
      WHERE id = ANY (ids) AND is_cancelled IS NULL RETURNING id
    )
    INSERT INTO outdeck.steps (message_id, kind, detail)
    SELECT id, 'cancelled', jsonb_strip_nulls(jsonb_build_object('replacedBy', replaced_by)) FROM cancelled;
    RETURN true;
  EXCEPTION WHEN no_data_found THEN
    -- Leaving the block by an error releases its locks, so the event is not kept waiting.
    RETURN false;
  END;
END $$;

-- Names an event to cancel, by its id or else by its idempotency key.
CREATE TYPE outdeck.cancellation AS (event_id uuid, topic text, tenant text, idempotency_key text);

CREATE FUNCTION outdeck.apply_cancellation(wanted outdeck.cancellation) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  event uuid := wanted.event_id;
  has_old_snapshot boolean := current_setting('transaction_isolation') IN ('repeatable read', 'serializable');
BEGIN
  -- The key is locked before the messages, as in a replacement, so the two cannot deadlock.
  IF event IS NOT NULL THEN
    PERFORM FROM outdeck.idempotency_keys WHERE event_id = event FOR UPDATE;
    IF NOT EXISTS (SELECT FROM outdeck.messages WHERE event_id = event) THEN
      -- The id begins with the millisecond in which it was made, so it tells whether the snapshot is too old for the event.
      IF has_old_snapshot AND ('x' || left(translate(event::text, '-', ''), 12))::bit(48)::bigint
          BETWEEN floor(extract(epoch FROM now()) * 1000) AND extract(epoch FROM clock_timestamp()) * 1000 THEN
        RAISE serialization_failure USING MESSAGE = 'outdeck.cancel_event: the event is newer than this transaction; retry it';
      END IF;
      RETURN 'not-found';
    END IF;
  ELSE
    SELECT CASE WHEN expires_at > now() THEN event_id END INTO event FROM outdeck.idempotency_keys
    WHERE (topic, tenant, key) = (wanted.topic, wanted.tenant, wanted.idempotency_key) FOR UPDATE;
    -- An older snapshot misses a key that has been committed since. An insert meets it, and raises a serialization failure.
    IF NOT FOUND AND has_old_snapshot THEN
      INSERT INTO outdeck.idempotency_keys VALUES (wanted.topic, wanted.tenant, wanted.idempotency_key, gen_random_uuid(), 'epoch')
      ON CONFLICT DO NOTHING;
      DELETE FROM outdeck.idempotency_keys WHERE (topic, tenant, key) = (wanted.topic, wanted.tenant, wanted.idempotency_key);
    END IF;
    IF event IS NULL THEN RETURN 'not-found'; END IF;
  END IF;
  IF NOT outdeck.cancel_messages(event, NULL) THEN RETURN 'too-late'; END IF;
  -- The key expires and is not deleted, so a cancel that waits for its row finds an event that takes the key next.
  UPDATE outdeck.idempotency_keys SET expires_at = 'epoch' WHERE event_id = event;
  RETURN 'cancelled';
END $$;

-- Cancels the event that had the idempotency key which `holder_id` has now, and gives the status of that emit.
CREATE FUNCTION outdeck.supersede(earlier_id uuid, holder_id uuid) RETURNS text LANGUAGE sql AS $$
  SELECT CASE WHEN earlier_id IS NULL THEN 'added' WHEN earlier_id = holder_id THEN 'repeat'
    WHEN outdeck.cancel_messages(earlier_id, holder_id) THEN 'replaced' ELSE 'added' END
$$;

-- NOTIFY serialises commits, so only one transaction at a time sends it. Polling covers the others.
-- A transaction that has notified cannot be prepared, so a server that allows that is only polled.
CREATE FUNCTION outdeck.may_notify() RETURNS boolean LANGUAGE sql VOLATILE AS $$
  SELECT current_setting('max_prepared_transactions') = '0' AND pg_try_advisory_xact_lock(1869968484, 1)
$$;

-- Does for many events what `enqueue` does for one, and gives their ids in order. Unless all were simply added, it
-- leaves their statuses in a setting.
CREATE FUNCTION outdeck.store_events(events outdeck.event[]) RETURNS uuid[] LANGUAGE plpgsql
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  settings outdeck.outbox;
  handled_event uuid := outdeck.handled_event();
  ids uuid[];
  earlier_ids uuid[];
  queues text[];
BEGIN
  SELECT * INTO settings FROM outdeck.outbox;
  -- One statement, so `ready` is locked before an id is drawn: the relay's watermark counts on it.
  WITH checked AS MATERIALIZED (
    SELECT event, row_number() OVER () AS ordinal, outdeck.new_event_id() AS new_id
    FROM (SELECT unnest(events) AS event) given WHERE outdeck.check_event(event, settings.max_payload_bytes)
  ), identified AS MATERIALIZED (
    SELECT (event).*, ordinal, new_id AS event_id, outdeck.checked_job((event).job) AS stored_job,
           coalesce((event).caused_by, handled_event) AS cause, CASE WHEN (event).idempotency_key <> ''
             THEN outdeck.take_idempotency_key(event, new_id, settings.idempotency_seconds) END AS earlier_id
    FROM checked
  ), fresh AS NOT MATERIALIZED (
    SELECT * FROM identified WHERE earlier_id IS NULL OR replace
  ), targets AS MATERIALIZED (
    SELECT * FROM (SELECT DISTINCT topic FROM fresh) topics, outdeck.resolve(topic)
  ), numbered AS MATERIALIZED (
    -- Every row has a partner. FULL only rules out a nested loop, which would be slow for many topics.
    SELECT nextval('outdeck.messages_id_seq') AS id, clock_timestamp() AS created_at, *
    FROM (SELECT * FROM fresh FULL JOIN targets USING (topic) ORDER BY ordinal, queue) ordered
  ), stored AS (
    INSERT INTO outdeck.messages
      (id, created_at, event_id, size, route_id, topic, queue, key, tenant, headers, payload, job, caused_by, root_event_id, caused_in)
    SELECT id, created_at, event_id, octet_length(payload), route_id, topic, queue,
           nullif(key, ''), nullif(tenant, ''), nullif(headers, 'null'), payload, stored_job,
           cause, outdeck.root_of(cause), CASE WHEN cause IS NOT NULL THEN outdeck.handled_in(cause) END
    FROM numbered
  ), due AS (
    INSERT INTO outdeck.ready (id, due_at, queue, position)
    SELECT id, created_at, queue, id FROM numbered WHERE send_at > created_at IS NOT TRUE
  ), scheduled AS (
    INSERT INTO outdeck.held (id, until, hold, queue, key, position)
    SELECT id, send_at, 'scheduled', queue, nullif(key, ''), id FROM numbered WHERE send_at > created_at
  )
  SELECT array_agg(CASE WHEN replace THEN event_id ELSE coalesce(earlier_id, event_id) END), array_agg(earlier_id),
         ARRAY(SELECT DISTINCT queue FROM targets)
  INTO ids, earlier_ids, queues FROM (SELECT event_id, earlier_id, replace FROM identified ORDER BY ordinal) ordered;

  IF settings.notify AND queues <> '{}' AND outdeck.may_notify() THEN
    PERFORM pg_notify('outdeck', queue) FROM unnest(queues) queue;
  END IF;
  -- Replaced events are cancelled only now, because they may be part of this batch.
  PERFORM set_config('outdeck.status', CASE WHEN array_remove(earlier_ids, NULL) <> '{}'
    THEN ARRAY(SELECT outdeck.supersede(earlier_id, id) FROM unnest(ids, earlier_ids) event (id, earlier_id))::text ELSE '{}' END, true);
  RETURN coalesce(ids, '{}');
END $$;

CREATE TYPE outdeck.route_match AS (queue text, route_id integer);

-- `enqueue` gains arguments, which makes it another function. An overload would break `GRANT ... ON FUNCTION
-- outdeck.enqueue`, and dropping the old one now would fail the calls that have just looked it up. So it steps aside.
ALTER FUNCTION outdeck.enqueue RENAME TO enqueue_0_1;

-- Postgres prepares each statement anew for every call, and each expression for every transaction that reaches it.
-- So the usual event meets one read, one write and a few short expressions.
CREATE FUNCTION outdeck.enqueue(
  topic text,
  payload anycompatible,
  key text DEFAULT NULL,
  tenant text DEFAULT NULL,
  headers jsonb DEFAULT NULL,
  send_at timestamptz DEFAULT NULL,
  idempotency_key text DEFAULT NULL,
  job jsonb DEFAULT NULL,
  caused_by uuid DEFAULT NULL,
  replace boolean DEFAULT NULL
) RETURNS uuid LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
  body text;
  new_id uuid;
  earlier_id uuid;
  root_id uuid;
  caused_in text;
  event outdeck.event;
  max_bytes integer;
  key_seconds integer;
  notifies boolean;
  matches outdeck.route_match[];
  queue text;
  route_id integer;
BEGIN
  IF topic IS NULL THEN
    -- A call from `enqueue_many` or `cancel`, which reads the result back.
    IF pg_typeof(payload) = 'outdeck.event[]'::regtype THEN
      PERFORM set_config('outdeck.result', outdeck.store_events(payload)::text, true);
      RETURN NULL;
    ELSIF pg_typeof(payload) = 'outdeck.cancellation'::regtype THEN
      PERFORM set_config('outdeck.result', outdeck.apply_cancellation(payload), true);
      RETURN NULL;
    END IF;
  END IF;

  -- No cast: a caller can define one for a type of its own, and it would run with the rights of this function's owner.
  body := concat(payload);
  new_id := outdeck.new_event_id();
  SELECT o.max_payload_bytes, o.idempotency_seconds, o.notify,
         ARRAY(SELECT (r.queue, r.id)::outdeck.route_match FROM outdeck.routes r WHERE topic LIKE r.like_pattern)
  INTO max_bytes, key_seconds, notifies, matches FROM outdeck.outbox o;

  -- An event without options or a cause, whose names together fit the smallest limit, needs no further check.
  IF (num_nonnulls(headers, send_at, idempotency_key, job, caused_by, replace) = 0
      AND current_setting('outdeck.caused_by', true) <> '' IS NOT TRUE AND btrim(topic, E' \t\r\n') <> ''
      AND octet_length(concat(topic, key, tenant)) <= 255 AND octet_length(body) BETWEEN 2 AND max_bytes AND body::json IS NOT NULL
  ) IS NOT TRUE THEN
    -- `concat` gives nothing for a null, and one letter for a boolean.
    IF octet_length(body) < 2 THEN
      body := CASE WHEN payload IS NULL THEN NULL WHEN pg_typeof(payload) = 'boolean'::regtype THEN (body = 't')::text ELSE body END;
    END IF;
    IF job IS NOT NULL OR caused_by IS NOT NULL OR current_setting('outdeck.caused_by', true) <> '' THEN
      job := outdeck.checked_job(job);
      caused_by := coalesce(caused_by, outdeck.handled_event());
      root_id := outdeck.root_of(caused_by);
      caused_in := outdeck.handled_in(caused_by);
    END IF;
    event := (topic, body, key, tenant, headers, send_at, idempotency_key, job, caused_by, replace);
    IF outdeck.check_event(event, max_bytes) AND idempotency_key <> '' THEN
      earlier_id := outdeck.take_idempotency_key(event, new_id, key_seconds);
      IF earlier_id IS NOT NULL THEN
        IF replace IS NOT TRUE THEN new_id := earlier_id; END IF;
        PERFORM set_config('outdeck.status', outdeck.supersede(earlier_id, new_id), true);
        IF new_id = earlier_id THEN RETURN new_id; END IF;
      END IF;
    END IF;
    headers := nullif(headers, 'null');
    IF send_at > clock_timestamp() THEN
      WITH m AS (
        INSERT INTO outdeck.messages AS m
          (event_id, size, route_id, topic, queue, key, tenant, headers, payload, job, caused_by, root_event_id, caused_in)
        SELECT new_id, octet_length(body), r.route_id, topic, r.queue, nullif(key, ''), nullif(tenant, ''), headers, body,
               job, caused_by, root_id, caused_in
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
      INSERT INTO outdeck.messages AS m
        (event_id, size, route_id, topic, queue, key, tenant, headers, payload, job, caused_by, root_event_id, caused_in)
      SELECT new_id, octet_length(body), r.route_id, topic, r.queue, nullif(key, ''), nullif(tenant, ''), headers, body,
             job, caused_by, root_id, caused_in
      FROM outdeck.resolve(topic) r RETURNING m.id, m.created_at, m.queue
    )
    INSERT INTO outdeck.ready (id, due_at, queue, position) SELECT m.id, m.created_at, m.queue, m.id FROM m;
    IF notifies AND outdeck.may_notify() THEN PERFORM pg_notify('outdeck', r.queue) FROM unnest(matches) r; END IF;
  ELSE
    queue := topic;
    IF cardinality(matches) = 1 THEN queue := matches[1].queue; route_id := matches[1].route_id; END IF;
    WITH m AS (
      INSERT INTO outdeck.messages AS m
        (event_id, size, route_id, topic, queue, key, tenant, headers, payload, job, caused_by, root_event_id, caused_in)
      VALUES (new_id, octet_length(body), route_id, topic, queue, nullif(key, ''), nullif(tenant, ''), headers, body,
              job, caused_by, root_id, caused_in)
      RETURNING m.id, m.created_at
    )
    INSERT INTO outdeck.ready (id, due_at, queue, position) SELECT m.id, m.created_at, queue, m.id FROM m;
    -- An assignment, because PERFORM would run a whole query.
    notifies := notifies AND outdeck.may_notify() AND pg_notify('outdeck', queue) IS NOT NULL;
  END IF;
  RETURN new_id;
END $$;

-- The new function gets the owner and the grants of the old one, and no others.
DECLARE
  released pg_proc := (SELECT p FROM pg_proc p WHERE oid = 'outdeck.enqueue_0_1'::regproc);
  command text;
BEGIN
  EXECUTE format('ALTER FUNCTION outdeck.enqueue OWNER TO %s', released.proowner::regrole);
  FOR command IN
    SELECT format(template, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) FROM (
      SELECT 1, 'REVOKE ALL ON FUNCTION outdeck.enqueue FROM %s', grantee
      FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner))) WHERE oid = 'outdeck.enqueue'::regproc
      UNION ALL
      SELECT 2, 'GRANT EXECUTE ON FUNCTION outdeck.enqueue TO %s' || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END, grantee
      FROM aclexplode(coalesce(released.proacl, acldefault('f', released.proowner)))
    ) commands (turn, template, grantee) ORDER BY turn
  LOOP
    EXECUTE command;
  END LOOP;
END;

-- The functions from here on have only their caller's rights and go through `enqueue`, so the one grant on that
-- function decides who may write and cancel events.

CREATE OR REPLACE FUNCTION outdeck.enqueue_0_1(
  topic text, payload anycompatible, key text = NULL, tenant text = NULL, headers jsonb = NULL, send_at timestamptz = NULL,
  idempotency_key text = NULL
) RETURNS uuid LANGUAGE plpgsql AS $$
BEGIN
  RETURN outdeck.enqueue(topic, payload, key, tenant, headers, send_at, idempotency_key);
END $$;

CREATE FUNCTION outdeck.enqueue_with_status(
  topic text, payload anycompatible, key text = NULL, tenant text = NULL, headers jsonb = NULL, send_at timestamptz = NULL,
  idempotency_key text = NULL, job jsonb = NULL, caused_by uuid = NULL, replace boolean = NULL, OUT id uuid, OUT status text
) LANGUAGE plpgsql AS $$
BEGIN
  -- `enqueue` changes the status only where another event had the key.
  status := set_config('outdeck.status', 'added', true);
  id := outdeck.enqueue(topic, payload, key, tenant, headers, send_at, idempotency_key, job, caused_by, replace);
  status := current_setting('outdeck.status');
END $$;

-- Writes events with one insert, and gives their ids and statuses in order.
CREATE FUNCTION outdeck.enqueue_many(events outdeck.event[]) RETURNS TABLE (id uuid, status text) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM outdeck.enqueue(NULL, events);
  RETURN QUERY SELECT event.id, coalesce(event.status, 'added')
  FROM unnest(current_setting('outdeck.result')::uuid[], current_setting('outdeck.status')::text[]) event (id, status);
END $$;

CREATE FUNCTION outdeck.cancel(topic text, idempotency_key text, tenant text = NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF (octet_length(topic) BETWEEN 1 AND 255 AND octet_length(idempotency_key) BETWEEN 1 AND 1024
      AND octet_length(coalesce(tenant, '')) <= 255) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING MESSAGE =
      'outdeck.cancel: it takes a topic of 1 to 255 bytes, an idempotency key of 1 to 1024 bytes and a tenant of up to 255 bytes';
  END IF;
  PERFORM outdeck.enqueue(NULL, (NULL, topic, coalesce(tenant, ''), idempotency_key)::outdeck.cancellation);
  RETURN current_setting('outdeck.result');
END $$;

CREATE FUNCTION outdeck.cancel_event(event_id uuid) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF event_id IS NULL THEN RAISE invalid_parameter_value USING MESSAGE = 'outdeck.cancel_event: the event id is null'; END IF;
  PERFORM outdeck.enqueue(NULL, (event_id, NULL, NULL, NULL)::outdeck.cancellation);
  RETURN current_setting('outdeck.result');
END $$;

GRANT EXECUTE ON FUNCTION outdeck.enqueue_with_status, outdeck.enqueue_many, outdeck.cancel, outdeck.cancel_event TO PUBLIC;
GRANT USAGE ON TYPE outdeck.event, outdeck.cancellation TO PUBLIC;

-- step: concurrently
CREATE INDEX CONCURRENTLY messages_root_event_id_id_idx ON outdeck.messages (root_event_id, id) WHERE root_event_id IS NOT NULL;
CREATE INDEX CONCURRENTLY idempotency_keys_event_id_idx ON outdeck.idempotency_keys (event_id);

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

-- step: transaction
-- The index builds have waited for the calls that were under way. A view or a rule of the application's may still need it.
BEGIN
  DROP FUNCTION outdeck.enqueue_0_1;
EXCEPTION WHEN dependent_objects_still_exist THEN NULL;
END;
