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
