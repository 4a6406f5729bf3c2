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
CREATE INDEX CONCURRENTLY sent_unsettled_idx ON outdeck.sent (id) WHERE outcome IS NULL;
CREATE INDEX CONCURRENTLY sent_settled_idx ON outdeck.sent (id) WHERE outcome IS NOT NULL;
