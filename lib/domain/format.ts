const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumFractionDigits: 1 });
const brief = new Intl.NumberFormat('en-US', {
  maximumSignificantDigits: 2,
  roundingPriority: 'morePrecision',
  maximumFractionDigits: 0,
});

/** 1,234,567 */
export function formatCount(count: number): string {
  return whole.format(count);
}

/** 1.2M */
export function formatCompact(count: number): string {
  return count < 1 ? brief.format(count) : compact.format(count);
}

/** 1.2K/s */
export function formatRate(perSecond: number): string {
  return `${formatCompact(perSecond)}/s`;
}

/** 1 message, 2 messages */
export function plural(count: number, noun: string, many = `${noun}s`): string {
  return `${formatCount(count)} ${count === 1 ? noun : many}`;
}

const spans = [
  ['d', 86_400, 'h', 3_600],
  ['h', 3_600, 'min', 60],
  ['min', 60, 's', 1],
] as const;

/** 12 ms, 1.5 s, 4 min 10 s, 2 d 3 h */
export function formatDuration(milliseconds: number): string {
  if (milliseconds <= 0) return '0 s';
  if (milliseconds < 999.5) return `${brief.format(milliseconds)} ms`;
  const seconds = Math.round(milliseconds / 1_000);
  const span = spans.find(([, size]) => seconds >= size);
  if (!span) return `${brief.format(milliseconds / 1_000)} s`;
  const [unit, size, smallUnit, smallSize] = span;
  const rest = Math.floor((seconds % size) / smallSize);
  return `${formatCount(Math.floor(seconds / size))} ${unit}${rest ? ` ${rest} ${smallUnit}` : ''}`;
}

/** just now, 5 min ago, in 1 h 59 min. A second unit is given where the first alone would be off by a tenth or more. */
export function formatRelative(millisecondsAhead: number): string {
  const seconds = Math.round(Math.abs(millisecondsAhead) / 1_000);
  if (seconds < 2) return 'just now';
  const unitSeconds = spans.find(([, size]) => seconds >= size)?.[1] ?? 1;
  const rest = seconds % unitSeconds;
  const text = formatDuration((rest < seconds / 10 ? seconds - rest : seconds) * 1_000);
  return millisecondsAhead > 0 ? `in ${text}` : `${text} ago`;
}

export const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/** 230 B, 1.5 MiB */
export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  return `${brief.format(bytes / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

const MAX_LISTED = 5;

/** a, b, c, d, e and 3 more */
export function formatList(names: readonly string[]): string {
  const more = names.length - MAX_LISTED;
  return names.slice(0, MAX_LISTED).join(', ') + (more > 0 ? ` and ${formatCount(more)} more` : '');
}
