import { z } from 'zod';
import { BYTE_UNITS, formatBytes } from './format';
import { TYPED_NUMBER, typedNumber } from './text';

const SIZE = new RegExp(`^(${TYPED_NUMBER})\\s*(?:([kmgt])(i?b?)|b|bytes?)?$`, 'i');

/** Bytes in a size such as `8 MiB`, `500kB` or `1,024`. `MB` counts in thousands; `MiB` and a lone `M` in 1,024s. */
export function parseSize(text: string): number | undefined {
  const [, amount, prefix, suffix] = SIZE.exec(text.trim()) ?? [];
  if (amount === undefined) return undefined;
  const number = typedNumber(amount);
  if (prefix === undefined) return Number.isInteger(number) ? number : undefined;
  const base = suffix?.toLowerCase() === 'b' ? 1_000 : 1_024;
  return Math.round(number * base ** ('kmgt'.indexOf(prefix.toLowerCase()) + 1));
}

/** Takes a number of bytes, or a size as people type it, and gives bytes. */
export function sizeShape(maxBytes: number): z.ZodType<number, number | string> {
  return z.union([z.number(), z.string().max(40)]).transform((size, context) => {
    const bytes = parseSize(String(size));
    if (bytes === undefined) context.addIssue(`"${size}" is not a size. Give bytes, or a unit, as in 500 kB or 8 MiB.`);
    else if (bytes < 1 || bytes > maxBytes) context.addIssue(`must be from 1 byte to ${formatBytes(maxBytes)}`);
    return bytes ?? z.NEVER;
  });
}

/** A size to put into a form. It is not rounded, so saving it unchanged changes nothing. */
export function sizeText(bytes: number): string {
  const power = BYTE_UNITS.findLastIndex((_unit, index) => bytes % 1_024 ** index === 0);
  return `${bytes / 1_024 ** power} ${BYTE_UNITS[power]}`;
}
