import { type Choices, mergeChoices } from '@/lib/domain/attach/choices';
import type { Mapping } from '@/lib/domain/attach/mapping';
import { ColumnPicker } from '@/lib/domain/attach/picker';
import { type Proposal, proposeMapping } from '@/lib/domain/attach/propose';
import { type TableName, tableLabel, tablesNamed } from '@/lib/domain/attach/table';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { type Attachment, listAttachments } from '@/lib/store/attach/attachments';
import { type CatalogTable, describeTable, grantStatement, listTables } from '@/lib/store/attach/catalog';
import { sampleColumns } from '@/lib/store/attach/inspect';
import { type Database, isPermissionDenied, refusesWrites } from '@/lib/store/database';
import { requireCurrentSchema } from '../schema';

const NAMES_SHOWN = 10;

export type InspectedTable = Proposal & {
  table: CatalogTable;
  choices: Choices;
  existing: Attachment | undefined;
  /** Whether Outdeck's own schema is there for this role to read. Observing works without it. */
  hasSchema: boolean;
};

/** Whether a statement failed because the role lacks a right or the server is read-only. */
export function isNotAllowed(error: unknown): boolean {
  return isPermissionDenied(error) || refusesWrites(error);
}

export function changedMeanwhile(table: TableName): OutdeckError {
  return new OutdeckError('CONFLICT', `Someone else has just changed ${tableLabel(table)}. Look again.`);
}

/** The one table that a typed name means. `none` starts the error if there is no such table. */
export function theTableNamed<Item extends TableName>(typed: string, tables: readonly Item[], none: string): Item {
  const [found, ...rivals] = tablesNamed(typed, tables);
  if (found && rivals.length === 0) return found;
  const names = (found ? [found, ...rivals] : tables).slice(0, NAMES_SHOWN).map(tableLabel).join(', ');
  if (found) throw new OutdeckError('BAD_INPUT', `${typed} could mean several tables. Name one of: ${names}.`);
  throw new OutdeckError('NOT_FOUND', `${none} ${typed}.${names && ` There are: ${names}.`}`);
}

async function findTable(db: Database, typed: string): Promise<CatalogTable> {
  const table = await describeTable(db, theTableNamed(typed, await listTables(db), `${db.address} has no table named`));
  if (!table) throw new OutdeckError('NOT_FOUND', `The table ${typed} was just dropped.`);
  if (table.can.read) return table;
  throw new OutdeckError(
    'FORBIDDEN',
    `The role ${table.role} cannot read ${tableLabel(table)}. It needs USAGE on the schema, and: ${grantStatement(table, 'SELECT')};`,
  );
}

async function attachmentsIfReadable(db: Database): Promise<Attachment[] | undefined> {
  try {
    await requireCurrentSchema(db);
    return await listAttachments(db);
  } catch (error) {
    if (isNotAllowed(error) || isOutdeckError(error, 'SCHEMA_BEHIND', 'BAD_SETTING')) return undefined;
    throw error;
  }
}

/** Reads a table and proposes its mapping. The choices of an earlier attach hold unless new ones replace them. */
export async function inspectTable(
  db: Database,
  input: { table: string; choices: Choices; reset: boolean; version?: string | null | undefined },
): Promise<InspectedTable> {
  const [found, attachments] = await Promise.all([findTable(db, input.table), attachmentsIfReadable(db)]);
  const existing = attachments?.find(({ schema, name }) => schema === found.schema && name === found.name);
  if (input.version !== undefined && input.version !== (existing?.version ?? null)) throw changedMeanwhile(found);
  const choices = mergeChoices(existing && !input.reset ? existing.choices : {}, input.choices);
  const picker = new ColumnPicker(found, choices, existing);
  const markers =
    choices.sentColumn || picker.kept.sentColumn ? [picker.pick('sentColumn')] : picker.conventional('sentColumn');
  const statuses = markers
    .filter((column) => column !== null)
    .filter(({ kind }) => kind === 'text' || kind === 'integer');
  const table = { ...found, columns: await sampleColumns(db, found, statuses) };
  return {
    ...proposeMapping(table, choices, existing),
    table,
    choices,
    existing,
    hasSchema: attachments !== undefined,
  };
}

/** What would make handing over fail. */
export function obstaclesTo(table: CatalogTable, { marker, id }: Mapping): string[] {
  const label = tableLabel(table);
  const written = marker ? [marker.column, ...(marker.kind !== 'time' && marker.stamp ? [marker.stamp] : [])] : [];
  return [
    written.some((column) => !table.can.update.includes(column)) &&
      `The role ${table.role} cannot mark rows in ${label}. Run: ${grantStatement(table, 'UPDATE')};`,
    !marker &&
      !table.can.trigger &&
      `Only the owner of ${label} can add and remove its trigger, and ${table.role} is not.`,
    hiddenRowsProblem(table),
    marker &&
      table.partitioned &&
      id === null &&
      `A partitioned table needs a column that identifies a row by itself, such as a UUID or a bigserial. Add one, or name it with --id-column.`,
  ].filter((obstacle) => typeof obstacle === 'string');
}

export function hiddenRowsProblem(table: CatalogTable): string | undefined {
  if (!table.rowsHidden) return undefined;
  return `Row-level security hides rows of ${tableLabel(table)} from ${table.role}. Use its owner, or a role with BYPASSRLS.`;
}
