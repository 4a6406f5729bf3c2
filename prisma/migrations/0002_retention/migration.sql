CREATE TABLE outdeck.retention (
  singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
  keep_seconds integer NOT NULL DEFAULT 604800,
  -- Nothing is deleted before this time; 'infinity' for a hold with no end.
  held_until timestamptz,
  held_by text,
  hold_reason text,
  last_pass_at timestamptz,
  last_pass_deleted integer
);
INSERT INTO outdeck.retention DEFAULT VALUES;

CREATE TABLE outdeck.retention_rules (
  pattern text PRIMARY KEY,
  like_pattern text NOT NULL,
  keep_seconds integer NOT NULL
);
