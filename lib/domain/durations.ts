import ms, { type StringValue } from 'ms';
import { z } from 'zod';

/** A capital M is months in some programs and minutes in others, unless hours or days come before it. */
export function mayMeanMonths(text: string): boolean {
  return /^\D*[\d.]+\s*M(?![a-zA-Z\d])/.test(text);
}

export const MINUTES_OR_MONTHS = 'is ambiguous: write m for minutes, and days for months, such as 30d';

/** Milliseconds in a span such as `7d`, `90 s` or `2 Hours`. A bare number names no unit and is undefined. */
export function parseDuration(text: string): number | undefined {
  const span = text.trim();
  if (!/^[\d.].{0,30}[a-z]$/i.test(span) || mayMeanMonths(span)) return undefined;
  return ms(span as StringValue);
}

const MAX_YEARS = 50;

/** Takes a span as people type it and gives milliseconds. */
export const durationShape = z
  .string()
  .max(40)
  .transform((text, context) => {
    const milliseconds = parseDuration(text);
    if (mayMeanMonths(text)) context.addIssue(`"${text}" ${MINUTES_OR_MONTHS}.`);
    else if (milliseconds === undefined) {
      context.addIssue(`"${text}" is not a duration. Give a number and a unit, such as 90s, 15m, 12h or 30d.`);
    } else if (milliseconds > ms(`${MAX_YEARS}y`)) context.addIssue(`"${text}" is longer than ${MAX_YEARS} years.`);
    return milliseconds ?? z.NEVER;
  });
