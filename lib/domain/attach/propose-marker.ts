import { OutdeckError } from '../errors';
import { flagOf } from '../input-problems';
import { NO_COLUMN } from './choices';
import { pendingWords, sentWords } from './conventions';
import type { Marker } from './mapping';
import type { ColumnPicker } from './picker';
import { type Column, folded, spelledAs } from './table';

/** Every status that the column is known to take. */
export function statusesOf(column: Column): string[] {
  return [...new Set([...column.labels, ...column.samples])];
}

function typedStatus(column: Column, choice: 'pendingValue' | 'sentValue', typed: string): string {
  const [known] = spelledAs(typed, statusesOf(column), (status) => [status]);
  if (known !== undefined) return known;
  if (column.kind === 'text' || (column.kind === 'integer' && /^\s*-?\d{1,9}\s*$/.test(typed))) return typed.trim();
  throw new OutdeckError(
    'BAD_INPUT',
    `${column.name} cannot be "${typed}". Pass ${flagOf(choice)} with one of: ${statusesOf(column).join(', ')}.`,
  );
}

/** Like the marker's column, a relayed table's statuses change only when the user names others. */
function keepsStatuses({ inForce }: ColumnPicker, choice: 'pendingValue' | 'sentValue'): boolean {
  return inForce?.mode !== 'observing' || inForce.choices[choice] === undefined;
}

function pickStatuses(picker: ColumnPicker, column: Column, choice: 'pendingValue' | 'sentValue'): string[] {
  const typed = picker.choices[choice];
  if (typed !== undefined) {
    return (choice === 'pendingValue' ? typed.split(',') : [typed]).map((one) => typedStatus(column, choice, one));
  }
  const kept = picker.inForce?.mapping.marker;
  if (kept?.kind === 'status' && kept.column === column.name && keepsStatuses(picker, choice))
    return choice === 'pendingValue' ? kept.pending : [kept.sent];
  const [conventional, meaning] = choice === 'pendingValue' ? [pendingWords, 'unsent'] : [sentWords, 'sent'];
  const found = statusesOf(column).filter((status) => conventional.includes(folded(status)));
  if (found.length === 1) return found;
  // A text column may never have held the status that is wanted, so only an enum has a full list.
  picker.ask(choice, `Which value of ${column.name} means ${meaning}?`, column.kind === 'enum' ? column.labels : found);
  return [];
}

/** A flag or a status decides where there is one; a timestamp beside it only records when. */
function markerCandidates(picker: ColumnPicker): Column[] {
  const conventional = picker.conventional('sentColumn').filter((column) => column.kind !== 'time' || column.nullable);
  const deciding = conventional.filter((column) => column.kind !== 'time');
  return deciding.length > 0 ? deciding : conventional;
}

/** A column with an unfamiliar name may still be the marker, and a trigger would then resend its rows. */
function askUnlessUnmarked(picker: ColumnPicker): null {
  const possible = picker.table.columns.filter(
    ({ kind, nullable, hasDefault }) => kind === 'boolean' || (kind === 'time' && nullable && !hasDefault),
  );
  const { sentColumn, from } = picker.choices;
  const isSettled = sentColumn !== undefined || from !== undefined || picker.kept.sentColumn === null;
  if (possible.length === 0 || isSettled || picker.isOpen('sentColumn')) return null;
  const names = possible.map((column) => column.name);
  return picker.ask('sentColumn', 'Which column records that a row is sent?', [...names, NO_COLUMN]);
}

export function proposeMarker(picker: ColumnPicker): Marker | null {
  const kept = picker.choices.sentColumn === undefined && picker.kept.sentColumn;
  const names = picker.suitable('sentColumn').map(({ name }) => name);
  if (kept && !names.includes(kept))
    return picker.ask('sentColumn', `The sent marker ${kept} is gone. Which column records that a row is sent?`, names);
  const column = picker.pick('sentColumn', markerCandidates(picker));
  if (!column) return askUnlessUnmarked(picker);
  if (column.kind === 'time') {
    if (column.nullable) return { kind: 'time', column: column.name };
    throw new OutdeckError(
      'BAD_INPUT',
      `${column.name} is never null, so it cannot tell unsent rows. Pass another --sent-column.`,
    );
  }
  const stamps = picker.conventional('stampColumn').filter((candidate) => candidate.nullable);
  const stamp = picker.pick('stampColumn', stamps)?.name ?? null;
  if (column.kind === 'boolean') return { kind: 'boolean', column: column.name, stamp };

  const pending = pickStatuses(picker, column, 'pendingValue');
  const [sent = ''] = pickStatuses(picker, column, 'sentValue');
  if (pending.includes(sent)) {
    throw new OutdeckError(
      'BAD_INPUT',
      `"${sent}" cannot mean both unsent and sent. Check --pending-value and --sent-value.`,
    );
  }
  return { kind: 'status', column: column.name, stamp, pending, sent };
}
