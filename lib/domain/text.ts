import { z } from 'zod';

/** Text from a person or a program: bounded, and free of what Postgres cannot store. */
export function textShape(maxLength: number): z.ZodString {
  return z
    .string()
    .max(maxLength)
    .refine((text) => !/[\0\p{Surrogate}]/u.test(text), 'It contains a NUL character or half a surrogate pair.');
}

/** A file's text as Windows may have saved it: Notepad adds a byte order mark, PowerShell writes UTF-16. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = { '255,254': 'utf-16le', '254,255': 'utf-16be' }[bytes.subarray(0, 2).join()] ?? 'utf-8';
  return new TextDecoder(encoding).decode(bytes);
}

export const topicPatternShape = textShape(255).trim().min(1).describe('A topic, in which * stands for any text');

/** Why someone makes a change, for the audit log. */
export const reasonShape = textShape(1_000).trim().min(1, 'cannot be blank').describe('Why, for the audit log');

/** The source of a regular expression for a number as people type it: `1.5`, `10,000` or `10_000`. */
export const TYPED_NUMBER = String.raw`(?:\d{1,3}(?:[,_]\d{3})+|\d+)(?:\.\d+)?|\.\d+`;

export function typedNumber(text: string): number {
  return Number(text.replace(/[,_]/g, ''));
}
