import ms, { type StringValue } from 'ms';
import { z } from 'zod';
import { TYPED_NUMBER, typedNumber } from './text';

/** A capital M is months in some programs and minutes in others. After years, as in `1y6m`, so is a small one. */
export function mayMeanMonths(text: string): boolean {
  return /^\D*[\d.]+\s*M(?![a-zA-Z\d])/.test(text) || /\d\s*y[a-z]*[\s,]*[\d.]+\s*m(?![a-z])/i.test(text);
}

export const MINUTES_OR_MONTHS = 'is ambiguous: write m for minutes or mo for months';

const MAX_LENGTH = 100;
const MAX_YEARS = 50;
const MONTH_MS = ms('1y') / 12;
/** One number with its unit, and whatever joins it to the next. */
const PART = new RegExp(`(${TYPED_NUMBER})\\s*([a-z]+)(?:,?\\s+and\\s+|[\\s,]*)`, 'giy');

/** Milliseconds in a duration such as `7d`, `1h30m` or `6 months`. A bare number names no unit and is undefined. */
export function parseDuration(typed: string): number | undefined {
  const text = typed.trim();
  if (text === '' || text.length > MAX_LENGTH || mayMeanMonths(text) || text.replace(PART, '') !== '') return undefined;
  let total = 0;
  for (const [, amount = '', unit = ''] of text.matchAll(PART))
    total += typedNumber(amount) * (/^mo(s|nths?)?$/i.test(unit) ? MONTH_MS : ms(`1${unit}` as StringValue));
  return Number.isNaN(total) ? undefined : Math.round(total);
}

/** Takes a duration as people type it and gives milliseconds. */
export const durationShape = z
  .string()
  .max(MAX_LENGTH)
  .transform((text, context) => {
    const milliseconds = parseDuration(text);
    if (mayMeanMonths(text)) context.addIssue(`"${text}" ${MINUTES_OR_MONTHS}.`);
    else if (milliseconds === undefined) {
      context.addIssue(`"${text}" is not a duration. Give a number and a unit, such as 90s, 1h30m, 30d or 6 months.`);
    } else if (milliseconds > ms(`${MAX_YEARS}y`)) context.addIssue(`"${text}" is longer than ${MAX_YEARS} years.`);
    return milliseconds ?? z.NEVER;
  });

/** For something that would be over before it began if it lasted no time, such as a pause or a hold. */
export const positiveDurationShape = durationShape.refine((length) => length > 0, 'must be longer than zero');

const EXACT_UNITS = ['d', 'h', 'm', 's'] as const;

/** A duration to put into a form. It is not rounded, so saving it unchanged changes nothing. */
export function durationText(milliseconds: number): string {
  const unit = EXACT_UNITS.find((name) => milliseconds % ms(`1${name}`) === 0) ?? 'ms';
  return `${milliseconds / ms(`1${unit}`)}${unit}`;
}
