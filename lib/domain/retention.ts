import { z } from 'zod';
import { formatCount, formatDuration, plural } from './format';
import { fitsPattern } from './patterns';
import { stopShape } from './seen';

export const policyShape = z.object({
  keepSeconds: z.number(),
  rules: z.array(z.object({ pattern: z.string(), keepSeconds: z.number() })),
});
export type Policy = z.infer<typeof policyShape>;

export const retentionShape = policyShape.extend({
  hold: stopShape.nullable(),
  lastPass: z.object({ at: z.string(), deleted: z.number() }).nullable(),
  bytes: z.number().describe('The size of the messages and their indexes on disk'),
  sent: z.number(),
  discarded: z.number(),
  oldestAt: z.string().nullable(),
});
export type Retention = z.infer<typeof retentionShape>;

export const passTotalsShape = z.object({
  deleted: z.number(),
  keptUnsettled: z.number().describe('Old enough, but their jobs have not been seen to finish'),
  keptLocked: z.number().optional().describe('Old enough, but locked by another transaction. Left out if none was'),
});
export type PassTotals = z.infer<typeof passTotalsShape>;

const cutShape = z.object({
  pattern: z.string().nullable().describe('The rule that the topics were under. Null for the default period'),
  fromSeconds: z.number(),
  toSeconds: z.number(),
});
type Cut = z.infer<typeof cutShape>;

export const shorteningShape = passTotalsShape.extend({ cuts: z.array(cutShape) });
/** The periods that a new policy shortens, and what a pass would then delete from the topics concerned. */
export type Shortening = z.infer<typeof shorteningShape>;

export const momentShape = z.object({
  at: z.iso.datetime(),
  snapshot: z
    .string()
    .max(100_000)
    .regex(/^\d{1,19}:\d{1,19}:[\d,]*$/),
});
/** A time, and Postgres's snapshot of which transactions had committed by then. */
export type Moment = z.infer<typeof momentShape>;

/** A pattern's own period, or the default one where `pattern` is null. */
interface Rule {
  pattern: string | null;
  keepSeconds: number;
}

/** The rule that names the topic exactly, or else the longest that matches it. Of two such, the one that keeps more. */
export function ruleFor({ rules, keepSeconds }: Policy, topic: string): Rule {
  const matching = rules.filter(({ pattern }) => fitsPattern(topic, pattern.split('*')));
  const longest = matching.toSorted(
    (a, b) => [...b.pattern].length - [...a.pattern].length || b.keepSeconds - a.keepSeconds,
  )[0];
  return matching.find(({ pattern }) => pattern === topic) ?? longest ?? { pattern: null, keepSeconds };
}

/** A made-up topic that matches both patterns if any topic does. NUL, which no real topic has, fills the stars. */
function topicMatchingBoth(first: string, second: string): string {
  if (!first.includes('*')) return first;
  if (!second.includes('*')) return second;
  const [a, b] = [first.split('*'), second.split('*')];
  const longer = (x = '', y = ''): string => (x.length > y.length ? x : y);
  return [longer(a[0], b[0]), ...a.slice(1, -1), ...b.slice(1, -1), longer(a.at(-1), b.at(-1))].join('\0');
}

/** Where a change to the rules for `changed` keeps history for less time: for these topics, or for any still to come. */
export function cutsBetween(before: Policy, after: Policy, changed: string | string[], topics: string[]): Cut[] {
  const patterns = [...before.rules.map(({ pattern }) => pattern), '*'];
  const madeUp = [changed].flat().flatMap((one) => patterns.map((pattern) => topicMatchingBoth(pattern, one)));
  const cuts = new Map<string, Cut>();
  for (const topic of new Set([...topics, ...madeUp])) {
    const { pattern, keepSeconds: fromSeconds } = ruleFor(before, topic);
    const toSeconds = ruleFor(after, topic).keepSeconds;
    if (toSeconds < fromSeconds) cuts.set(`${toSeconds} ${pattern ?? ''}`, { pattern, fromSeconds, toSeconds });
  }
  return [...cuts.values()];
}

/** What a pass left although it was old enough, as sentences that follow another. */
export function describeKept({ keptUnsettled, keptLocked }: PassTotals): string {
  const unsettled = keptUnsettled ? ` Kept ${formatCount(keptUnsettled)} whose jobs have not finished.` : '';
  return unsettled + (keptLocked ? ` Kept ${formatCount(keptLocked)} that another transaction has locked.` : '');
}

export function describeShortening({ cuts, deleted, keptUnsettled }: Shortening): string {
  const periods = cuts.map(({ pattern, fromSeconds, toSeconds }) => {
    const [from, to] = [fromSeconds, toSeconds].map((seconds) => formatDuration(seconds * 1_000));
    return `History that ${pattern === null ? 'the default period' : `the rule ${pattern}`} keeps for ${from} would be kept for ${to}.`;
  });
  const now =
    deleted > 0
      ? `The next pass would delete ${plural(deleted, 'message')} for good.`
      : 'Nothing would be deleted yet.';
  const later = keptUnsettled > 0 ? [`${formatCount(keptUnsettled)} more would go once their jobs have finished.`] : [];
  return [...periods, now, ...later].join(' ');
}
