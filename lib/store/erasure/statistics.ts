import sql, { raw, type Sql } from 'sql-template-tag';
import type { Transaction } from '../database';
import type { CopyTable } from './texts';

/** The tables whose statistics may hold samples of erased rows, each with a row that holds nothing. */
const sampled = {
  messages: `(id, event_id, size, topic, queue, payload) VALUES (0, gen_random_uuid(), 0, '', '', '')`,
  held: `(id, hold, queue, position) VALUES (0, 'discarded', '', 0)`,
  steps: `(id, message_id, kind) VALUES (0, 0, '')`,
  idempotency_keys: `(topic, tenant, key, event_id, expires_at) VALUES ('', '', '', gen_random_uuid(), now())`,
  audit: undefined,
  runs: undefined,
  run_chunks: `(run_id, start) SELECT max(id), -1 FROM outdeck.runs`,
  captured: `(attachment_id, position) VALUES (0, 0)`,
  queues: `(name) VALUES ('')`,
  tenant_pauses: `(queue, tenant, paused_by) VALUES ('', '', '')`,
  retention: undefined,
  attachments: `(id, table_schema, table_name, mode, choices, mapping, attached_by) VALUES (0, '', '', '', '{}', '{}', '')`,
  workers: `(id, host, pid, version) VALUES (gen_random_uuid(), '', 0, '')`,
  alerts: `(outbox, finding_id, finding, first_seen_at, last_seen_at) VALUES ('', '', '{}', now(), now())`,
  alert_notices: `(id, channel, notice) VALUES (0, '', '{}')`,
} satisfies Record<CopyTable, unknown> & Record<string, string | undefined>;
export const sampledTables = Object.keys(sampled) as (keyof typeof sampled)[];

/** For any other role, ANALYZE skips the table with a mere warning. Postgres 17 brought the right to maintain. */
const mayAnalyze = (table: string): Sql => sql`(
  SELECT pg_has_role(relowner, 'USAGE') OR pg_has_role(datdba, 'USAGE')
    OR CASE WHEN current_setting('server_version_num')::int >= 170000 THEN has_table_privilege(c.oid, 'MAINTAIN') ELSE false END
  FROM pg_class c, pg_database WHERE c.oid = ${`outdeck.${table}`}::regclass AND datname = current_database())`;

/**
 * Gives false if old samples remain. ANALYZE keeps those of an empty table, so such a table gets a row while it runs.
 */
export async function renewStatistics(tx: Transaction, table: keyof typeof sampled): Promise<boolean> {
  const [state] = await tx.query<{ isEmpty: boolean; isAllowed: boolean }>(sql`
    SELECT NOT EXISTS (SELECT FROM outdeck.${raw(table)}) AS "isEmpty", ${mayAnalyze(table)} AS "isAllowed"
    WHERE EXISTS (SELECT FROM pg_stats WHERE schemaname = 'outdeck' AND tablename = ${table})`);
  if (!state) return true;
  if (!state.isAllowed) return false;
  const needsRow = state.isEmpty && sampled[table];
  const [row] = needsRow
    ? await tx.script<{ ctid: string }>(`INSERT INTO outdeck.${table} ${sampled[table]} RETURNING ctid`)
    : [];
  // Autovacuum gives way only to someone who has waited for deadlock_timeout.
  await tx.script(`SET LOCAL lock_timeout = '5s'; ANALYZE outdeck.${table}`);
  if (row) await tx.query(sql`DELETE FROM outdeck.${raw(table)} WHERE ctid = ${row.ctid}::tid`);
  return true;
}
