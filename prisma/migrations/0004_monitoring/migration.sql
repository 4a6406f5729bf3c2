-- Each unbroken period in which some worker ran. The gaps are the outages on the charts.
CREATE TABLE outdeck.presence (
  id serial PRIMARY KEY,
  since timestamptz NOT NULL DEFAULT now(),
  until timestamptz NOT NULL DEFAULT now()
);

-- Findings that are open now, for all outboxes. Used in the home database.
CREATE TABLE outdeck.alerts (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  outbox text NOT NULL,
  finding_id text NOT NULL,
  finding jsonb NOT NULL,
  first_seen_at timestamptz NOT NULL,
  last_seen_at timestamptz NOT NULL,
  announced boolean NOT NULL DEFAULT false,
  UNIQUE (outbox, finding_id)
);

-- Notices that a channel has not accepted yet, in the order in which it must get them.
CREATE TABLE outdeck.alert_notices (
  id bigserial PRIMARY KEY,
  channel text NOT NULL,
  notice jsonb NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  attempts integer NOT NULL DEFAULT 0,
  next_attempt_at timestamptz NOT NULL DEFAULT now(),
  error text
);
