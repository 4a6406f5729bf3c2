-- A due message that waits for its key or for its tenant's turn.
ALTER TYPE outdeck.hold ADD VALUE 'queued';
-- The line in which a queued message waits: 'k' and its key, or 't' and its tenant. `since` is when it became due.
ALTER TABLE outdeck.held ADD line text COLLATE "C";

ALTER TABLE outdeck.queues
  -- Null if the queue has never been ordered. After false, jobs may still wait behind others in Redis.
  ADD ordered boolean,
  ADD skips_failures boolean NOT NULL DEFAULT false,
  ADD fair boolean NOT NULL DEFAULT false;

CREATE TABLE outdeck.tenant_pauses (
  queue text COLLATE "C" NOT NULL,
  tenant text COLLATE "C" NOT NULL,
  paused_at timestamptz NOT NULL DEFAULT now(),
  -- Null for a pause with no end.
  paused_until timestamptz,
  paused_by text NOT NULL,
  reason text,
  PRIMARY KEY (queue, tenant)
);

-- step: chunks
-- From now on a consumer's failure has a key in `held` only while it holds that key.
WITH chunk AS (SELECT id FROM outdeck.held WHERE hold = 'consumer' AND id > chunk_end ORDER BY id LIMIT 5000),
  changed AS (UPDATE outdeck.held SET key = NULL WHERE id = ANY (ARRAY(TABLE chunk)) AND key IS NOT NULL)
SELECT max(id) INTO chunk_end FROM chunk;

-- step: concurrently
CREATE INDEX CONCURRENTLY held_key_holds_idx ON outdeck.held (queue, key, position)
  WHERE hold IN ('retrying', 'failed', 'blocked', 'consumer');
DROP INDEX CONCURRENTLY outdeck.held_queue_key_position_idx;
CREATE INDEX CONCURRENTLY held_lines_idx ON outdeck.held (queue, line, position) WHERE hold = 'queued';
CREATE INDEX CONCURRENTLY held_queued_keys_idx ON outdeck.held (queue, key, position) WHERE hold = 'queued' AND key IS NOT NULL;
