-- Outbox tables that an application already has. Nothing here is added to the application's schema.

CREATE TABLE outdeck.attachments (
  id serial PRIMARY KEY,
  table_schema text NOT NULL,
  table_name text NOT NULL,
  -- observing, relaying or detaching.
  mode text NOT NULL,
  -- What the user chose, which a later attach starts from, and the mapping that followed from it.
  choices jsonb NOT NULL,
  mapping jsonb NOT NULL,
  -- Rises with each change, so that a batch prepared under an older mapping is dropped.
  revision integer NOT NULL DEFAULT 1,
  -- The rows that were in a captured table before its trigger have yet to be copied.
  backfill boolean NOT NULL DEFAULT false,
  attached_at timestamptz NOT NULL DEFAULT now(),
  attached_by text NOT NULL,
  handed_over bigint NOT NULL DEFAULT 0,
  error text,
  UNIQUE (table_schema, table_name)
) WITH (fillfactor = 20);

CREATE SEQUENCE outdeck.capture_positions;

-- Rows that the trigger saw in a table with no sent marker, until they are handed over.
CREATE TABLE outdeck.captured (
  attachment_id integer NOT NULL,
  position bigint NOT NULL,
  captured_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  row_id text,
  topic text,
  payload text,
  key text,
  tenant text,
  headers text,
  job_name text,
  problem text,
  PRIMARY KEY (attachment_id, position)
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);

-- Present while a worker that should wake from the WAL cannot.
CREATE TABLE outdeck.wal_outage (
  singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
  seen_at timestamptz NOT NULL DEFAULT now(),
  problem text NOT NULL
);

-- Arguments: the attachment's id, then the columns for `captured` from row_id to job_name ('' for none).
-- It judges nothing and only reads text, so no row can fail the application's insert.
CREATE FUNCTION outdeck.capture() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  reads text[];
  fields text[];
  problem text;
BEGIN
  FOR field IN 1..7 LOOP
    reads[field] := CASE TG_ARGV[field] WHEN '' THEN 'NULL' ELSE format('($1).%I', TG_ARGV[field]) END || '::text';
  END LOOP;
  -- This block writes nothing, so it uses up no subtransaction id.
  BEGIN
    EXECUTE 'SELECT ARRAY[' || array_to_string(reads, ', ') || ']' INTO fields USING NEW;
  EXCEPTION WHEN OTHERS THEN
    problem := 'the table no longer fits its mapping (' || SQLERRM || '), so the whole row is kept as the payload';
    fields := ARRAY[NULL, NULL, to_json(NEW)::text];
  END;
  INSERT INTO outdeck.captured (attachment_id, position, row_id, topic, payload, key, tenant, headers, job_name, problem)
  VALUES (TG_ARGV[0]::integer, nextval('outdeck.capture_positions'),
          fields[1], fields[2], fields[3], fields[4], fields[5], fields[6], fields[7], problem);
  RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION outdeck.capture FROM PUBLIC;

-- Postgres has no test for valid JSON before version 16.
CREATE FUNCTION outdeck.is_json(body text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
  RETURN body::json IS NOT NULL;
EXCEPTION WHEN data_exception OR statement_too_complex THEN
  RETURN false;
END $$;

-- Null where the text is not a JSON object that jsonb can hold.
CREATE FUNCTION outdeck.as_headers(body text) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
  headers jsonb;
BEGIN
  headers := body::jsonb;
  RETURN CASE jsonb_typeof(headers) WHEN 'object' THEN headers WHEN 'null' THEN '{}' END;
EXCEPTION WHEN data_exception OR statement_too_complex THEN
  RETURN NULL;
END $$;
