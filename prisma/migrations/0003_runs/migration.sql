-- An action on a frozen selection of messages, from its preview to its totals.
CREATE TABLE outdeck.runs (
  id bigserial PRIMARY KEY,
  action text NOT NULL,
  status text NOT NULL DEFAULT 'preview',
  request_id text UNIQUE,
  -- Of what the request asked for, so that its id cannot stand for anything else.
  request_digest text,
  query text,
  reason text,
  options jsonb NOT NULL DEFAULT '{}',
  actor text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  started_at timestamptz,
  finished_at timestamptz,
  -- The rate limit allows no chunk before this.
  next_at timestamptz NOT NULL DEFAULT now(),
  matched integer NOT NULL DEFAULT 0,
  -- How many items the chunks hold, and how many of them are done.
  items integer NOT NULL DEFAULT 0,
  cursor integer NOT NULL DEFAULT 0,
  changed integer NOT NULL DEFAULT 0,
  history integer NOT NULL DEFAULT 0,
  skipped jsonb NOT NULL DEFAULT '{}',
  effects jsonb NOT NULL DEFAULT '{}',
  sample jsonb NOT NULL DEFAULT '[]',
  oldest_kept_at timestamptz,
  note text,
  -- Retention keeps the messages between these ids while the run is live.
  low_id bigint,
  high_id bigint,
  -- A replay gives all its messages one delivery number, and their ids begin at first_born_id.
  delivery bigint,
  first_born_id bigint,
  latest_born_ids bigint[] DEFAULT '{}',
  -- The failures that a person had seen when they resumed the replay.
  accepted_failures integer NOT NULL DEFAULT 0
);
CREATE INDEX runs_status_id_idx ON outdeck.runs (status, id);

-- A run's messages in the order of their positions. Arrays, because a row for each would cost
-- as much as the action itself.
CREATE TABLE outdeck.run_chunks (
  run_id bigint NOT NULL REFERENCES outdeck.runs ON DELETE CASCADE ON UPDATE CASCADE,
  -- How many items come before this chunk. Negative for ids that are gathered but not yet sorted.
  start integer NOT NULL,
  ids bigint[],
  -- Where each message stood in the preview.
  places text[],
  -- Blocked messages that were not selected, but go with the retried one ahead of them.
  followers bigint[],
  -- Beside the run's last message of each key that holds others up, that key, which is released after it. Else null.
  closed_keys text[],
  queues text[],
  topics text[],
  PRIMARY KEY (run_id, start)
);
-- Compressing ids takes longer than writing them.
ALTER TABLE outdeck.run_chunks ALTER ids SET STORAGE EXTERNAL;
