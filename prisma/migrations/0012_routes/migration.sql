-- A deleted route's row stays, with a null like_pattern, until no waiting message needs its options and size limit.
ALTER TABLE outdeck.routes ALTER COLUMN like_pattern DROP NOT NULL;

-- Retention matches its rules to topics outside SQL.
ALTER TABLE outdeck.retention_rules DROP COLUMN like_pattern;
