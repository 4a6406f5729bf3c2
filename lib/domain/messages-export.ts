import type { Message } from './messages';

/** In the order of a CSV file's columns. The payload comes last. */
export const exportedFields = [
  'id',
  'eventId',
  'topic',
  'queue',
  'key',
  'tenant',
  'state',
  'cause',
  'createdAt',
  'since',
  'attempts',
  'outcome',
  'replayOf',
  'error',
] as const satisfies (keyof Message)[];

export interface ExportedMessage extends Message {
  /** JSON text. */
  headers: string | null;
  payload: string;
}

/** The payload is spliced in as text, so its digits stay. In JSON, a line break can only be white space. */
export function jsonLine(message: ExportedMessage): string {
  const fields = JSON.stringify(message, [...exportedFields]).slice(0, -1);
  return `${fields},"headers":${message.headers},"payload":${message.payload.replace(/[\r\n]/g, ' ')}}\n`;
}
