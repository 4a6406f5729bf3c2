import type { Mapping } from './mapping';
import { statusesOf } from './propose-marker';
import { hasUnclearZone, type Table } from './table';

function orderNote({ order, kinds, marker }: Mapping): string | undefined {
  const rows = marker ? 'Rows' : 'New rows are sent in the order of their inserts. Rows already in the table';
  if (order === null) {
    return `No column gives an order. ${rows} are sent in the order in which their transactions first wrote, which can differ from the order of the events. If a column gives it, pass --order-column.`;
  }
  if (kinds[order] !== 'time') return undefined;
  return `${rows} are sent in the order of ${order}. That is the order of the events if it holds the time of each insert; now() is the time the transaction began. Rows with the same time can change places if they are updated; a bigserial column gives an exact order.`;
}

function statusNote({ marker }: Mapping, table: Table): string | undefined {
  const column = table.columns.find(({ name }) => name === marker?.column);
  if (marker?.kind !== 'status' || !column) return undefined;
  const others = statusesOf(column).filter((status) => status !== marker.sent && !marker.pending.includes(status));
  if (others.length === 0) return undefined;
  return `Rows whose ${marker.column} is ${others.join(' or ')} are left alone. To send them too, add their status to --pending-value.`;
}

/** What someone should know about a mapping before they accept it. */
export function mappingNotes(mapping: Mapping, table: Table): string[] {
  return [
    orderNote(mapping),
    statusNote(mapping, table),
    mapping.timeZone === 'UTC' && hasUnclearZone(table, mapping.created)
      ? `${mapping.created} has no time zone, and is read as UTC, which is how Prisma writes it. If the database fills it, pass --time-zone ${table.databaseZone}, or the lag will be wrong.`
      : undefined,
    mapping.marker && mapping.id === null
      ? 'No column identifies a row, so detaching cannot hand rows back: Outdeck delivers those that it has taken.'
      : undefined,
    mapping.marker && mapping.created === null
      ? 'No column says when a row was written, so lag and overdue rows are unknown until a row is handed over.'
      : undefined,
  ].filter((note) => note !== undefined);
}
