ALTER TABLE outdeck.runs
  -- An erasure's query with its values, and how far it has got. Null once it has ended, and in other runs.
  ADD erasing jsonb,
  -- What an erasure found and could not remove.
  ADD unreached jsonb NOT NULL DEFAULT '{}';

-- The events that an erasure selected. Their traces are found by these ids after their messages are gone.
CREATE TABLE outdeck.erased_events (
  event_id uuid NOT NULL,
  run_id bigint NOT NULL REFERENCES outdeck.runs ON DELETE CASCADE ON UPDATE CASCADE,
  PRIMARY KEY (event_id, run_id)
);
CREATE INDEX erased_events_run_id_idx ON outdeck.erased_events (run_id);
