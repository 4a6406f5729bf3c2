import { type Query, type QueryField, type Term, withoutFields } from './terms';

const ESCAPES: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** A value as query text that matches exactly that value. */
export function quoteValue(value: string): string {
  if (/^[\p{L}\p{N}_.@/+=-]+$/u.test(value)) return value;
  return `"${value.replace(/["\\\n\r\t]/g, (special) => ESCAPES[special] ?? `\\${special}`)}"`;
}

export function formatTerm(field: QueryField, ...values: string[]): string {
  return `${field}:${values.map(quoteValue).join(',')}`;
}

/** The query as it was typed, less its terms on these fields. */
export function textWithoutFields(query: Query, ...fields: Term['field'][]): string {
  return withoutFields(query, ...fields)
    .terms.map(({ start, end }) => query.text.slice(start, end))
    .join(' ');
}
