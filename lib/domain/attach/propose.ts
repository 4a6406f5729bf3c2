import { OutdeckError } from '../errors';
import type { Choices, Question } from './choices';
import { eventTypeNames } from './conventions';
import { columnsInUse, type Mapping } from './mapping';
import { ColumnPicker, type InForce } from './picker';
import { proposeMarker, statusesOf } from './propose-marker';
import { type Column, folded, hasUnclearZone, type Table, tableLabel } from './table';

export type Proposal = { mapping: Mapping; questions: [] } | { mapping: null; questions: Question[] };

function pickId(picker: ColumnPicker): Column | null {
  const primary = picker.suitable('idColumn').filter((column) => column.primary);
  const conventional = picker.conventional('idColumn').filter((column) => column.identifies);
  const id = picker.pick('idColumn', primary.length > 0 ? primary : conventional);
  if (!id || id.identifies) return id;
  throw new OutdeckError(
    'BAD_INPUT',
    `${id.name} may repeat or be null, so it cannot identify a row. Pass another --id-column or none.`,
  );
}

function pickPayload(picker: ColumnPicker): Column | null {
  const suitable = picker.suitable('payloadColumn');
  if (suitable.length === 0) {
    throw new OutdeckError(
      'BAD_INPUT',
      `${tableLabel(picker.table)} has no json, jsonb or text column to send as a payload.`,
    );
  }
  const payload = picker.pick('payloadColumn');
  if (payload || picker.isOpen('payloadColumn')) return payload;
  const names = suitable.map((column) => column.name);
  return picker.ask('payloadColumn', "Which column holds the job's data?", names);
}

function pickFormat(picker: ColumnPicker, payload: Column): Mapping['payloadFormat'] | null {
  if (picker.choices.payloadFormat) return picker.choices.payloadFormat;
  if (payload.kind === 'json') return 'json';
  if (picker.inForce?.mapping.payload === payload.name && !picker.inForce.choices.payloadFormat)
    return picker.inForce.mapping.payloadFormat;
  // Samples are cut short, so their start is all there is to judge.
  const documents = payload.samples.filter((sample) => /^\s*(\{\s*["}]|\[\s*[[\]{"\d-])/.test(sample)).length;
  const allDocuments = documents > 0 && documents === payload.samples.length;
  if (folded(payload.name) === 'event') return allDocuments ? 'json' : 'text';
  if (documents > 0 || payload.samples.length === 0) return 'json';
  return picker.ask('payloadFormat', `Does ${payload.name} hold JSON, or text to send as a JSON string?`, [
    'json',
    'text',
  ]);
}

function pickTopic(picker: ColumnPicker, payload: Column | null): Column | null {
  if (picker.choices.topic !== undefined) return null;
  const topic = picker.pick('topicColumn', picker.conventional('topicColumn', payload));
  if (topic || picker.isOpen('topicColumn')) return topic;
  return picker.ask('topic', 'No column holds a topic. Which topic should the rows get?', []);
}

function pickJobName(picker: ColumnPicker, topic: Column | null): Column | null {
  if (picker.choices.jobName !== undefined) return null;
  if (!topic || folded(topic.name) !== 'aggregatetype') return picker.pick('jobNameColumn');
  const eventTypes = picker.suitable('jobNameColumn').filter((column) => eventTypeNames.includes(folded(column.name)));
  return picker.pick('jobNameColumn', eventTypes);
}

/**
 * A sequence is exact. A timestamp comes second, because `now()` is the time its transaction began. An id that the
 * application gives comes last, because each of its processes may draw from a pool of its own.
 */
function pickOrder(picker: ColumnPicker, id: Column | null, created: Column | null): Column | null {
  if (id?.serial) return picker.pick('orderColumn', [id]);
  const serials = picker.table.columns.filter((column) => column.serial);
  const fallback = created ?? (id?.kind === 'integer' ? id : null);
  return picker.pick('orderColumn', serials.length === 0 && fallback ? [fallback] : serials);
}

/** Without a zone, Prisma writes UTC and `now()` the database's time. A wrong guess would send rows early. */
function pickTimeZone(picker: ColumnPicker, due: Column | null): string {
  const { choices, table } = picker;
  if (choices.timeZone === undefined && due && hasUnclearZone(table, due.name))
    picker.ask('timeZone', `${due.name} has no time zone. In which is it written?`, ['UTC', table.databaseZone]);
  return choices.timeZone ?? 'UTC';
}

function refuseRivals(choices: Choices): void {
  const both = (flag: string): OutdeckError =>
    new OutdeckError('BAD_INPUT', `Pass ${flag} or ${flag}-column, not both.`);
  if (choices.topic !== undefined && choices.topicColumn !== undefined) throw both('--topic');
  if (choices.jobName !== undefined && choices.jobNameColumn !== undefined) throw both('--job-name');
}

/** The mapping that a table and the user's choices settle, or the questions that they leave open. */
export function proposeMapping(table: Table, choices: Choices, inForce?: InForce): Proposal {
  refuseRivals(choices);
  const picker = new ColumnPicker(table, choices, inForce);
  const id = pickId(picker);
  const payload = pickPayload(picker);
  const payloadFormat = payload && pickFormat(picker, payload);
  const topic = pickTopic(picker, payload);
  const created = picker.pick('createdColumn');
  const marker = proposeMarker(picker);
  // A trigger takes every row as it is written.
  const due = marker && picker.pick('dueColumn');
  const rest = {
    id: id?.name ?? null,
    topic: topic?.name ?? null,
    fixedTopic: choices.topic ?? null,
    key: picker.pick('keyColumn')?.name ?? null,
    tenant: picker.pick('tenantColumn')?.name ?? null,
    headers: picker.pick('headersColumn')?.name ?? null,
    created: created?.name ?? null,
    order: pickOrder(picker, id, created)?.name ?? null,
    due: due?.name ?? null,
    timeZone: pickTimeZone(picker, due),
    skip: (marker && picker.pick('skipColumn')?.name) ?? null,
    marker,
    queue: choices.queue ?? null,
    jobName: pickJobName(picker, topic)?.name ?? null,
    fixedJobName: choices.jobName ?? null,
    jobOptions: choices.jobOptions ?? null,
  };
  if (!payload || !payloadFormat || picker.questions.length > 0) return { mapping: null, questions: picker.questions };

  const mapping = { ...rest, payload: payload.name, payloadFormat };
  const inUse = columnsInUse(mapping);
  const kinds = table.columns.filter(({ name }) => inUse.includes(name)).map(({ name, kind }) => [name, kind]);
  return { mapping: { ...mapping, kinds: Object.fromEntries(kinds) }, questions: [] };
}

/** Asked only at the cut-over. Observing sends nothing, and a table that is relayed already has had its start. */
export function startQuestion(mapping: Mapping, choices: Choices, inForce?: InForce): Question | undefined {
  if (mapping.marker || choices.from || inForce?.mode === 'relaying') return undefined;
  const text = 'The table does not record what was sent. Send only new rows, or also every row that it holds?';
  return { choice: 'from', text, options: ['now', 'beginning'] };
}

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
