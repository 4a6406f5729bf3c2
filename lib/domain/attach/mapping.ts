import { z } from 'zod';
import { jobOptionsShape } from '../jobs';
import type { Table } from './table';

const column = z.string().nullable();

const markerShape = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('time'), column: z.string() }),
  z.object({ kind: z.literal('boolean'), column: z.string(), stamp: column }),
  z.object({
    kind: z.literal('status'),
    column: z.string(),
    stamp: column,
    pending: z.array(z.string()),
    sent: z.string(),
  }),
]);
export type Marker = z.infer<typeof markerShape>;

/** How a table's rows are read as events. Fields hold column names unless they say otherwise. */
export const mappingShape = z.object({
  id: column,
  topic: column,
  fixedTopic: z.string().nullable(),
  payload: z.string(),
  payloadFormat: z.enum(['json', 'text']),
  key: column,
  tenant: column,
  headers: column,
  created: column,
  order: column,
  due: column,
  skip: column,
  timeZone: z.string().describe('Of timestamps that have none'),
  marker: markerShape.nullable().describe('How "sent" is recorded. Without a marker, a trigger captures the rows.'),
  queue: z.string().nullable(),
  jobName: column,
  fixedJobName: z.string().nullable(),
  jobOptions: jobOptionsShape.nullable(),
  kinds: z.record(z.string(), z.string()).describe('The kind of each column in use, when it was mapped'),
});
export type Mapping = z.infer<typeof mappingShape>;

export function columnsInUse(mapping: Omit<Mapping, 'kinds'>): string[] {
  const { id, topic, payload, key, tenant, headers, created, order, due, skip, jobName, marker } = mapping;
  const stamp = marker && marker.kind !== 'time' ? marker.stamp : null;
  const names = [id, topic, payload, key, tenant, headers, created, order, due, skip, jobName, marker?.column, stamp];
  return [...new Set(names.filter((name) => typeof name === 'string'))];
}

/** How the table has changed in ways that matter to the mapping. */
export function misfits(mapping: Mapping, table: Table): string[] {
  return Object.entries(mapping.kinds).flatMap(([name, kind]) => {
    const found = table.columns.find((candidate) => candidate.name === name);
    if (!found) return [`The column ${name} is gone.`];
    return found.kind === kind ? [] : [`The column ${name} was ${kind} and is now ${found.type}.`];
  });
}

export function describeMarker(marker: Marker | null): string {
  if (!marker) return 'none, so a trigger captures each insert';
  if (marker.kind === 'time') return `${marker.column} is null until sent`;
  const stamp = marker.stamp ? `, and ${marker.stamp} is set` : '';
  if (marker.kind === 'boolean') return `${marker.column} becomes true${stamp}`;
  return `${marker.column} goes from ${marker.pending.join(' or ')} to ${marker.sent}${stamp}`;
}

/** The mapping as pairs of a part of the event and where it comes from. */
export function describeMapping(mapping: Mapping): [part: string, source: string][] {
  const always = (text: string | null): string | null => (text === null ? null : `always "${text}"`);
  const parts: [string, string | null][] = [
    ['id', mapping.id ?? 'none'],
    ['topic', mapping.topic ?? always(mapping.fixedTopic)],
    ['payload', `${mapping.payload}${mapping.payloadFormat === 'text' ? ', sent as a JSON string' : ''}`],
    ['key', mapping.key ?? 'none'],
    ['tenant', mapping.tenant ?? 'none'],
    ['headers', mapping.headers],
    ['created', mapping.created ?? 'none'],
    ['order', mapping.order ?? 'none'],
    ['not before', mapping.due],
    ['time zone', mapping.timeZone === 'UTC' ? null : mapping.timeZone],
    ['sent mark', describeMarker(mapping.marker)],
    ['left alone', mapping.skip && `rows with ${mapping.skip}`],
    ['queue', always(mapping.queue) ?? "the topic's routes"],
    ['job name', mapping.jobName ?? always(mapping.fixedJobName) ?? 'the topic'],
    ['job options', mapping.jobOptions && JSON.stringify(mapping.jobOptions)],
  ];
  return parts.filter((part): part is [string, string] => part[1] !== null);
}
