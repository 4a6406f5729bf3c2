export interface TableName {
  schema: string;
  name: string;
}

export type ColumnKind = 'integer' | 'uuid' | 'text' | 'json' | 'boolean' | 'time' | 'enum' | 'other';

export interface Column {
  name: string;
  /** As Postgres prints it, such as `timestamp(3) without time zone`. */
  type: string;
  kind: ColumnKind;
  nullable: boolean;
  /** It is the whole primary key. */
  primary: boolean;
  /** No two rows share a value, and none lacks one. */
  identifies: boolean;
  /** A sequence fills it, so it gives the order of writing. */
  serial: boolean;
  hasDefault: boolean;
  /** An enum's labels, and the literals in the column's checks and default. */
  labels: string[];
  /** Its value in a few rows, as text and cut short. */
  samples: string[];
}

export interface Table extends TableName {
  columns: Column[];
  partitioned: boolean;
  /** The time zone that the database gives a session which sets none. */
  databaseZone: string;
}

export function isZoneless({ type }: Pick<Column, 'type'>): boolean {
  return /^timestamp.* without time zone$/.test(type);
}

export function hasUnclearZone({ columns, databaseZone }: Table, name: string | null): boolean {
  return (
    columns.some((column) => column.name === name && isZoneless(column)) &&
    !/^(Etc\/)?(UTC|UCT|GMT|Universal|Zulu)$/i.test(databaseZone)
  );
}

const PLAIN_IDENTIFIER = /^[a-z_][a-z0-9_]*$/;

/** A table's name as people see it, which `attach` and `detach` also accept. */
export function tableLabel({ schema, name }: TableName): string {
  return [schema, name]
    .map((part) => (PLAIN_IDENTIFIER.test(part) ? part : `"${part.replaceAll('"', '""')}"`))
    .join('.');
}

/** Makes `sentAt`, `sent_at` and `SENT_AT` one name. */
export function folded(name: string): string {
  return name.toLowerCase().replace(/[\s_"-]/g, '');
}

/** The items that a typed name means: those spelled just so, or else those that differ only in case and quotes. */
export function spelledAs<Item>(typed: string, items: readonly Item[], spellings: (item: Item) => string[]): Item[] {
  const wanted = typed.trim();
  const unquoted = (name: string): string => name.replaceAll('"', '');
  for (const simplify of [String, unquoted, folded]) {
    const found = items.filter((item) => spellings(item).some((name) => simplify(name) === simplify(wanted)));
    if (found.length > 0) return found;
  }
  return [];
}

export function tablesNamed<Item extends TableName>(typed: string, tables: readonly Item[]): Item[] {
  const labelled = tables.filter((table) => tableLabel(table) === typed);
  if (labelled.length > 0) return labelled;
  return spelledAs(typed, tables, (table) => [table.name, `${table.schema}.${table.name}`, tableLabel(table)]);
}
