import sql from 'sql-template-tag';
import type { Column, Table, TableName } from '@/lib/domain/attach/table';
import type { Queryable } from '../database';
import { qualifiedName } from './source';

export interface CatalogTable extends Table {
  /** Row-level security hides some rows from this role. */
  rowsHidden: boolean;
  estimatedRows: number;
  role: string;
  can: { read: boolean; trigger: boolean; update: string[] };
  /** The first column and the condition of each index. */
  indexes: { first: string | null; condition: string | null }[];
}

/** Every ordinary table outside Outdeck's and Postgres's own schemas. */
export function listTables(db: Queryable): Promise<TableName[]> {
  return db.query(sql`
    SELECT n.nspname AS schema, c.relname AS name
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
      AND n.nspname NOT IN ('outdeck', 'information_schema') AND n.nspname !~ '^pg_'
    ORDER BY c.relname ~* 'outbox' DESC, 1, 2`);
}

const columnsOfTable = sql`
  SELECT json_agg(json_build_object(
    'name', a.attname,
    'type', format_type(a.atttypid, a.atttypmod),
    'kind', CASE
      WHEN t.typtype = 'e' THEN 'enum'
      WHEN t.typname IN ('int2', 'int4', 'int8') THEN 'integer'
      WHEN t.typname IN ('json', 'jsonb') THEN 'json'
      WHEN t.typname IN ('timestamp', 'timestamptz') THEN 'time'
      WHEN t.typname = 'uuid' THEN 'uuid'
      WHEN t.typname = 'bool' THEN 'boolean'
      WHEN t.typcategory = 'S' THEN 'text'
      ELSE 'other' END,
    'nullable', NOT a.attnotnull,
    'primary', keys.is_primary,
    'identifies', a.attnotnull AND (keys.is_unique OR fill.is_serial),
    'serial', fill.is_serial,
    'hasDefault', a.atthasdef,
    'labels', CASE WHEN t.typtype = 'e'
      THEN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
      ELSE ARRAY(
        SELECT DISTINCT literal[1]
        FROM (SELECT fill.expression UNION ALL
              SELECT pg_get_constraintdef(oid) FROM pg_constraint
              WHERE conrelid = c.oid AND contype = 'c' AND conkey = ARRAY[a.attnum]) rules (rule),
             regexp_matches(rule, '''([^'']+)''', 'g') literal) END,
    'samples', '[]'::json
  ) ORDER BY a.attnum)
  FROM pg_attribute a
  JOIN pg_type declared ON declared.oid = a.atttypid
  JOIN pg_type t ON t.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)
  LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
  CROSS JOIN LATERAL (
    SELECT expression, a.attidentity <> '' OR coalesce(expression LIKE 'nextval(%', false) AS is_serial
    FROM pg_get_expr(d.adbin, d.adrelid) expression) fill
  -- A partitioned table's keys must also hold its partition column. Beside it, a UUID is still unique, and so is
  -- an id beside a time. One beside a tenant may be counted per tenant.
  CROSS JOIN LATERAL (
    SELECT count(*) > 0 AS is_unique, coalesce(bool_or(indisprimary AND indnkeyatts = 1), false) AS is_primary
    FROM pg_index, LATERAL (SELECT (indkey::int2[])[0:indnkeyatts - 1] AS parts) key
    WHERE indrelid = c.oid AND indisunique AND indpred IS NULL AND a.attnum = ANY (parts)
      AND (indnkeyatts = 1 OR c.relkind = 'p' AND (t.typname = 'uuid' OR NOT EXISTS (
        SELECT FROM pg_attribute other JOIN pg_type its ON its.oid = other.atttypid
        WHERE other.attrelid = c.oid AND other.attnum = ANY (parts) AND other.attnum <> a.attnum AND its.typcategory <> 'D')))
  ) keys
  WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped`;

/** Reads only the catalog, so it needs no right on the table. Undefined if there is no such table. */
export async function describeTable(db: Queryable, table: TableName): Promise<CatalogTable | undefined> {
  const [found] = await db.query<CatalogTable>(sql`
    SELECT n.nspname AS schema, c.relname AS name, c.relkind = 'p' AS partitioned, current_user AS role,
      (SELECT reset_val FROM pg_settings WHERE name = 'TimeZone') AS "databaseZone",
      row_security_active(c.oid) AS "rowsHidden",
      (SELECT coalesce(sum(greatest(part.reltuples, 0)::float8), 0) FROM pg_class part
       WHERE part.relkind = 'r' AND (part.oid = c.oid OR part.oid IN (SELECT relid FROM pg_partition_tree(c.oid)))
      ) AS "estimatedRows",
      coalesce((${columnsOfTable}), '[]'::json) AS columns,
      json_build_object(
        'read', has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
        -- Creating a trigger takes a grant, but only the owner can drop it again.
        'trigger', pg_has_role(c.relowner, 'USAGE'),
        'update', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
                        AND has_column_privilege(c.oid, attnum, 'UPDATE'))) AS can,
      ARRAY(SELECT json_build_object('first', a.attname, 'condition', pg_get_expr(i.indpred, i.indrelid))
            FROM pg_index i LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
            WHERE i.indrelid = c.oid AND i.indisvalid) AS indexes
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE (n.nspname, c.relname) = (${table.schema}, ${table.name}) AND c.relkind IN ('r', 'p')`);
  return found;
}

export function hasIndexOn({ indexes }: CatalogTable, column: Column['name']): boolean {
  const mention = new RegExp(`\\b${column.replace(/\W/g, '.')}\\b`);
  return indexes.some(({ first, condition }) => first === column || mention.test(condition ?? ''));
}

export function grantStatement(table: CatalogTable, right: 'SELECT' | 'UPDATE'): string {
  return `GRANT ${right} ON ${qualifiedName(table)} TO "${table.role.replaceAll('"', '""')}"`;
}
