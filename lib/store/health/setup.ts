import sql from 'sql-template-tag';
import type { Queryable } from '../database';

interface PostgresSetup {
  version: number;
  encoding: string;
  readOnly: boolean;
  autovacuum: boolean;
  role: string;
  /** Outdeck's tables on which the role lacks a right. */
  forbidden: string[];
  now: Date;
}

export async function readPostgresSetup(db: Queryable): Promise<PostgresSetup> {
  const [setup] = await db.query<PostgresSetup>(sql`
    SELECT current_setting('server_version_num')::int / 10000 AS version, current_setting('server_encoding') AS encoding,
           current_setting('transaction_read_only')::boolean AS "readOnly",
           current_setting('autovacuum')::boolean AS autovacuum, quote_ident(current_user) AS role, now(),
           ARRAY(
             SELECT DISTINCT relname::text FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
             WHERE relnamespace = to_regnamespace('outdeck') AND relkind = 'r' AND NOT has_table_privilege(oid, privilege)
           ) AS forbidden`);
  return setup as PostgresSetup;
}
