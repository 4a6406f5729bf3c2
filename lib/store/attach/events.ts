import sql, { type Sql } from 'sql-template-tag';
import { plannerFence } from '../fragments';
import { fieldsOf, type Source, theirs } from './source';

/** A select list for `asEvents` from a row of the application's table. */
export function rowFields({ mapping }: Source): Sql {
  const isJson = sql`pg_typeof(${theirs(mapping.payload)}) IN ('json'::regtype, 'jsonb'::regtype)`;
  return sql`${fieldsOf(mapping)}, ${isJson} AS is_json, NULL::text AS problem`;
}

/** How the error of a row that is no event begins. */
export const UNREADABLE_ROW = 'The row cannot be read as an event: ';

/**
 * Reads rows of text as events, under the limits of `outdeck.enqueue`. A row outside them gets a `problem`, and
 * values that a message can hold: its payload is always JSON, so that it can be seen, edited and retried.
 */
export function asEvents({ name, mapping }: Source, rows: Sql): Sql {
  const asText = mapping.payloadFormat === 'text';
  return sql`
    SELECT rank, row_id,
      CASE WHEN topic IS NULL OR octet_length(topic) > 255 THEN ${name} ELSE topic END AS topic,
      CASE WHEN readable AND NOT ${asText} THEN payload ELSE coalesce(to_json(payload)::text, 'null') END AS payload,
      CASE WHEN octet_length(key) > 1024 THEN left(key, 256) ELSE nullif(key, '') END AS key,
      CASE WHEN octet_length(tenant) > 255 THEN left(tenant, 63) ELSE nullif(tenant, '') END AS tenant,
      CASE WHEN headers IS NOT NULL
        THEN nullif(coalesce(header_object, jsonb_build_object('unreadable', left(headers, 4000))), '{}') END AS headers,
      left(nullif(job_name, ''), 255) AS job_name,
      ${UNREADABLE_ROW}::text || coalesce(problem, CASE
        WHEN topic IS NULL THEN 'its topic is empty'
        WHEN octet_length(topic) > 255 THEN 'its topic is longer than 255 bytes'
        WHEN payload IS NULL THEN 'its payload is SQL NULL'
        WHEN octet_length(payload) > max_bytes THEN format('its payload is over the limit of %s bytes', max_bytes)
        WHEN NOT readable THEN 'its payload is not JSON, so it is kept here as a JSON string'
        WHEN octet_length(key) > 1024 THEN 'its key is longer than 1024 bytes'
        WHEN octet_length(tenant) > 255 THEN 'its tenant is longer than 255 bytes'
        WHEN headers IS NOT NULL AND header_object IS NULL THEN 'its headers are not a JSON object of up to 16384 bytes'
      END) || '.' AS problem
    FROM (
      SELECT rank, row_id, payload, key, tenant, headers, problem,
        coalesce(${mapping.fixedTopic}, CASE WHEN btrim(topic, E' \\t\\r\\n') <> '' THEN topic END) AS topic,
        coalesce(${mapping.fixedJobName}, job_name) AS job_name,
        payload IS NOT NULL AND (${asText} OR is_json OR outdeck.is_json(payload)) AS readable,
        CASE WHEN octet_length(headers) <= 16384 THEN outdeck.as_headers(headers) END AS header_object,
        (SELECT max_payload_bytes FROM outdeck.outbox) AS max_bytes
      FROM ${rows}
      -- The fence keeps the checks above from being repeated wherever their results are used.
      ${plannerFence}
    ) checked`;
}
