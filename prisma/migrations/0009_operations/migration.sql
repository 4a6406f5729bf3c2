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
