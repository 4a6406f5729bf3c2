-- breaking: no

-- Arguments: the attachment's id, then the columns for `captured` from row_id to job_name ('' for none).
-- It judges nothing and only reads text, so no row can fail the application's insert.
--
-- On a partitioned table it also runs before each insert and after each delete. An update that moves a row to another
-- partition fires "after delete" and then "after insert", with nothing in between. A real insert fires "before insert"
-- after any earlier statement's deletes. So an insert that directly follows the delete of the same row is a move.
CREATE OR REPLACE FUNCTION outdeck.capture() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  -- A setting that names the row just deleted. Statements inside the application's own triggers get their own.
  last_deleted text := format('outdeck.deleted_%s_%s', TG_ARGV[0], pg_trigger_depth());
  deleted text := coalesce(current_setting(last_deleted, true), '');
  fingerprint text;
  reads text[];
  fields text[];
  problem text;
BEGIN
  IF deleted <> '' THEN PERFORM set_config(last_deleted, '', true); END IF;
  IF TG_WHEN = 'BEFORE' THEN RETURN NEW; END IF;

  FOR field IN 1..7 LOOP
    reads[field] := CASE TG_ARGV[field] WHEN '' THEN 'NULL' ELSE format('($1).%I', TG_ARGV[field]) END || '::text';
  END LOOP;
  -- This block writes nothing, so it uses up no subtransaction id.
  BEGIN
    EXECUTE 'SELECT ARRAY[' || array_to_string(reads, ', ') || ']' INTO fields
    USING CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
  EXCEPTION WHEN OTHERS THEN
    problem := 'the table no longer fits its mapping (' || SQLERRM || '), so the whole row is kept as the payload';
    fields := ARRAY[NULL, NULL, to_json(NEW)::text];
  END;

  IF TG_OP = 'DELETE' OR deleted <> '' THEN
    fingerprint := encode(sha256(textsend(coalesce(fields[1], fields::text))), 'hex');
    IF TG_OP = 'DELETE' THEN PERFORM set_config(last_deleted, fingerprint, true); END IF;
    IF TG_OP = 'DELETE' OR deleted = fingerprint THEN RETURN NULL; END IF;
  END IF;

  INSERT INTO outdeck.captured (attachment_id, position, row_id, topic, payload, key, tenant, headers, job_name, problem)
  VALUES (TG_ARGV[0]::integer, nextval('outdeck.capture_positions'),
          fields[1], fields[2], fields[3], fields[4], fields[5], fields[6], fields[7], problem);
  RETURN NULL;
END $$;
