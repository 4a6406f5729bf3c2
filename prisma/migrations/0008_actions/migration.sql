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
