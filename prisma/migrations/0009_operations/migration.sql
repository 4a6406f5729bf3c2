-- A deleted route's row stays, with a null like_pattern, until no waiting message needs its options and size limit.
ALTER TABLE outdeck.routes ALTER COLUMN like_pattern DROP NOT NULL;

-- Retention matches its rules to topics outside SQL.
ALTER TABLE outdeck.retention_rules DROP COLUMN like_pattern;

-- Arguments: the attachment's id, then the columns for `captured` from row_id to job_name ('' for none).
-- It judges nothing and only reads text, so no row can fail the application's insert.
--
-- On a partitioned table it also runs before each insert and after each delete. An update that moves a row to another
-- partition fires "after delete" and then "after insert", with nothing in between. A real insert fires "before insert"
-- after any earlier statement's deletes. So an insert that directly follows the delete of the same row is a move.
CREATE OR REPLACE FUNCTION outdeck.capture() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  -- A setting that names the row just deleted. Statements inside the application's own triggers get their own.
  last_deleted text := format('outdeck.deleted_%s_%s', TG_ARGV[0], pg_trigger_depth());
  deleted text := coalesce(current_setting(last_deleted, true), '');
  fingerprint text;
  reads text[];
  fields text[];
  problem text;
BEGIN
  IF deleted <> '' THEN PERFORM set_config(last_deleted, '', true); END IF;
  IF TG_WHEN = 'BEFORE' THEN RETURN NEW; END IF;

  FOR field IN 1..7 LOOP
    reads[field] := CASE TG_ARGV[field] WHEN '' THEN 'NULL' ELSE format('($1).%I', TG_ARGV[field]) END || '::text';
  END LOOP;
  -- This block writes nothing, so it uses up no subtransaction id.
  BEGIN
    EXECUTE 'SELECT ARRAY[' || array_to_string(reads, ', ') || ']' INTO fields
    USING CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
  EXCEPTION WHEN OTHERS THEN
    problem := 'the table no longer fits its mapping (' || SQLERRM || '), so the whole row is kept as the payload';
    fields := ARRAY[NULL, NULL, to_json(NEW)::text];
  END;

  IF TG_OP = 'DELETE' OR deleted <> '' THEN
    fingerprint := encode(sha256(textsend(coalesce(fields[1], fields::text))), 'hex');
    IF TG_OP = 'DELETE' THEN PERFORM set_config(last_deleted, fingerprint, true); END IF;
    IF TG_OP = 'DELETE' OR deleted = fingerprint THEN RETURN NULL; END IF;
  END IF;

  INSERT INTO outdeck.captured (attachment_id, position, row_id, topic, payload, key, tenant, headers, job_name, problem)
  VALUES (TG_ARGV[0]::integer, nextval('outdeck.capture_positions'),
          fields[1], fields[2], fields[3], fields[4], fields[5], fields[6], fields[7], problem);
  RETURN NULL;
END $$;

-- step: transaction
-- What a preview saw, so that its run can leave alone whatever has changed since. Null in older runs.
ALTER TABLE outdeck.run_chunks
  -- For each message, the id of the last step that a person had taken on it, or 0.
  ADD versions bigint[],
  -- Beside each of closed_keys, the queue on which it is held, and whether the preview said that the run frees it.
  ADD closed_queues text[],
  ADD frees boolean[],
  -- For a retry, the queues that the routes named for each topic.
  ADD routes jsonb;

-- The messages that each step of a run changed. They belong to the audit log, so they outlast the run's own row.
CREATE TABLE outdeck.run_messages (
  run_id bigint NOT NULL,
  -- The run's cursor before the step.
  start integer NOT NULL,
  ids bigint[],
  at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (run_id, start)
);
CREATE INDEX run_messages_at_idx ON outdeck.run_messages (at);
ALTER TABLE outdeck.run_messages ALTER ids SET STORAGE EXTERNAL;

-- step: chunks
-- Earlier runs left their mark only in each message's steps.
WITH run AS (SELECT id FROM outdeck.runs WHERE id > chunk_end AND cursor > 0 ORDER BY id LIMIT 1),
  copied AS (
    INSERT INTO outdeck.run_messages (run_id, start, ids)
    SELECT run_id, start, array_agg(item.id ORDER BY item.nth)
    FROM outdeck.run_chunks, unnest(ids) WITH ORDINALITY item (id, nth)
    WHERE run_id = (SELECT id FROM run)
      AND (SELECT true FROM outdeck.steps WHERE message_id = item.id AND detail ->> 'run' = run_id::text LIMIT 1)
    GROUP BY run_id, start
    ON CONFLICT DO NOTHING)
SELECT max(id) INTO chunk_end FROM run;

-- step: transaction
-- How long a job may stay unfinished before a finding opens. Null for the default.
ALTER TABLE outdeck.queues ADD finish_within_seconds integer;

-- The worker's OUTDECK_ENVIRONMENT. A reset reads it, so that it refuses production also from a machine with no label.
ALTER TABLE outdeck.workers ADD environment text;

ALTER TABLE outdeck.runs
  -- An erasure's query with its values, and how far it has got. Null once it has ended, and in other runs.
  ADD erasing jsonb,
  -- What an erasure found and could not remove.
  ADD unreached jsonb NOT NULL DEFAULT '{}';
-- A sample of the column would outlast the erasure.
ALTER TABLE outdeck.runs ALTER erasing SET STATISTICS 0;

-- The events that an erasure selected. Their traces are found by these ids after their messages are gone.
CREATE TABLE outdeck.erased_events (
  event_id uuid NOT NULL,
  run_id bigint NOT NULL REFERENCES outdeck.runs ON DELETE CASCADE ON UPDATE CASCADE,
  PRIMARY KEY (event_id, run_id)
);
CREATE INDEX erased_events_run_id_idx ON outdeck.erased_events (run_id);

-- A queue that is getting a route's history. lib/operations/routes/catch-up.ts explains the passes.
CREATE TABLE outdeck.catch_ups (
  id serial PRIMARY KEY,
  queue text COLLATE "C" NOT NULL,
  route_id integer NOT NULL,
  -- The history begins at this time, after this message.
  since timestamptz NOT NULL,
  since_id bigint NOT NULL,
  -- The transaction that saved the route, and which others had committed by then.
  switch_xid bigint NOT NULL,
  switch_snapshot text NOT NULL,
  started_at timestamptz NOT NULL DEFAULT now(),
  -- The present pass reads the messages above `floor` up to `top`, and has come to `cursor`.
  floor bigint NOT NULL,
  cursor bigint NOT NULL,
  top bigint NOT NULL,
  -- The transactions that may still commit a message in that range.
  writers text[] NOT NULL,
  pass text NOT NULL DEFAULT 'first',
  -- The highest that `cursor` has been. The relay sends nothing beyond it.
  reached bigint NOT NULL,
  copied bigint NOT NULL DEFAULT 0,
  is_waiting boolean NOT NULL DEFAULT false
);

-- step: transaction
ALTER TABLE outdeck.sent
  -- How long the message took from being due to being sent.
  ADD relay_ms real,
  -- When its job's last attempt began, and when it completed. Null until it is settled, and where Redis no longer told.
  ADD started_at timestamptz,
  ADD finished_at timestamptz,
  -- Each settled row leaves dead entries in the indexes of unsettled ones, which reads must step over until a vacuum.
  SET (autovacuum_vacuum_scale_factor = 0.05);

-- The messages whose jobs a worker last saw running. A row counts only while its message is unsettled.
CREATE TABLE outdeck.running (
  id bigint PRIMARY KEY,
  started_at timestamptz NOT NULL,
  queue text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);

-- How many jobs ended, and how long they took. Appended with step 0 as messages are settled, then folded like `rollups`.
CREATE TABLE outdeck.finishes (
  id bigserial PRIMARY KEY,
  at timestamptz NOT NULL,
  step_seconds integer NOT NULL DEFAULT 0,
  completed integer NOT NULL,
  failed integer NOT NULL,
  removed integer NOT NULL,
  -- How many of the completed jobs the three sums cover.
  timed integer NOT NULL,
  relay_ms double precision NOT NULL,
  waiting_ms double precision NOT NULL,
  running_ms double precision NOT NULL,
  oldest_sent_at timestamptz NOT NULL,
  oldest_started_at timestamptz,
  -- The longest that one of the jobs was unfinished, and the longest that one ran.
  peak_lag_seconds real NOT NULL,
  peak_running_seconds real,
  queue text COLLATE "C" NOT NULL
);
CREATE INDEX finishes_step_seconds_at_idx ON outdeck.finishes (step_seconds, at);

-- The tally 'settled' is a part of the tally 'sent'. Counting that part, not the unsettled one, costs the relay no row.
CREATE OR REPLACE FUNCTION outdeck.tally_sent() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outdeck.tallies (queue, place, delta)
  SELECT queue, place, messages * TG_ARGV[0]::integer
  FROM (SELECT queue, count(*) AS sent, count(outcome) AS settled FROM changed GROUP BY queue) counted,
    LATERAL (VALUES ('sent', sent), ('settled', settled)) part (place, messages)
  WHERE messages > 0;
  RETURN NULL;
END $$;

CREATE FUNCTION outdeck.tally_settled() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outdeck.tallies (queue, place, delta)
  SELECT queue, 'settled', sum(delta) FROM (
    SELECT queue, count(outcome) AS delta FROM after GROUP BY queue
    UNION ALL SELECT queue, -count(outcome) FROM before GROUP BY queue
  ) changes GROUP BY queue HAVING sum(delta) <> 0;
  RETURN NULL;
END $$;
CREATE TRIGGER tally_update AFTER UPDATE ON outdeck.sent REFERENCING OLD TABLE AS before NEW TABLE AS after
  FOR EACH STATEMENT EXECUTE FUNCTION outdeck.tally_settled();

-- This reads only the unsettled rows, and producers do not write `sent`.
INSERT INTO outdeck.tallies (queue, place, delta)
SELECT queue, 'settled', sum(delta) FROM (
  SELECT queue, delta FROM outdeck.tallies WHERE place = 'sent'
  UNION ALL SELECT queue, -count(*) FROM outdeck.sent WHERE outcome IS NULL GROUP BY queue
) parts GROUP BY queue HAVING sum(delta) <> 0;

-- step: concurrently
-- Only a read that names `id > 0` can use it. With stale statistics, reads by queue and batch would walk all of it.
CREATE INDEX CONCURRENTLY sent_unsettled_idx ON outdeck.sent (id) WHERE outcome IS NULL AND id > 0;
CREATE INDEX CONCURRENTLY sent_settled_idx ON outdeck.sent (id) WHERE outcome IS NOT NULL;
