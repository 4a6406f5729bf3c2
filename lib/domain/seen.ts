import { z } from 'zod';
import { OutdeckError } from './errors';

// A change to a setting may carry `seen`: the setting as its caller last saw it. If the setting is different by now,
// the change is refused. Where a change needs a decision first, the refusal's detail has the `seen` to send with it.

export const SEEN_HELP = 'The setting as you last saw it. If it is different now, nothing is changed';

/** The same text for equal values, whatever the order of their keys. */
function canonical(value: unknown): string {
  return JSON.stringify(value, (_key, inner: unknown) =>
    inner?.constructor === Object
      ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1)))
      : inner,
  );
}

/** `news` is a sentence that says what has changed. It is shown if `seen` was given and is out of date. */
export function requireUnchanged<State>(seen: State | undefined, current: State, news: string): void {
  if (seen === undefined || canonical(seen) === canonical(current)) return;
  throw new OutdeckError('CONFLICT', `${news} Nothing was changed. Look at it again, then repeat your change.`);
}

/** Refuses a change until its caller has decided something, and sends `seen` back with the decision. */
export function needsDecision(question: string, advice: string, seen: unknown): OutdeckError {
  return new OutdeckError('CONFLICT', `${question} Nothing was changed. ${advice}`, { question, seen });
}

export interface Decision<Seen> {
  question: string;
  seen: Seen;
}

/** What a refusal asks its caller to decide, if anything. In a browser, the error's detail is called `data`. */
export function decisionIn<Seen>(error: unknown): Decision<Seen> | undefined {
  const { detail, data = detail } = Object(error) as Partial<Record<'detail' | 'data', Decision<Seen>>>;
  return data?.question ? data : undefined;
}

/** A queue's pause or a hold on retention. */
export const stopShape = z.object({
  by: z.string().nullable(),
  reason: z.string().nullable(),
  until: z.string().nullable().describe('Null if it lasts until someone ends it'),
});
export type Stop = z.infer<typeof stopShape>;

/** Such as: ana paused orders (Deploying) with no end. */
export function describeStop({ by, reason, until }: Stop, did: string): string {
  return `${by ?? 'Someone'} ${did}${reason ? ` (${reason})` : ''} ${until ? `until ${until}` : 'with no end'}.`;
}

/** A new pause or hold may end sooner than the present one only if its caller has seen that one. */
export function requireNoEarlierEnd(seen: unknown, current: Stop | null, until: Date | null, did: string): void {
  if (seen !== undefined || !current || !until || (current.until && new Date(current.until) <= until)) return;
  throw needsDecision(
    `${describeStop(current, did)} Yours would end sooner.`,
    'To replace it, pass --yes, or send detail.seen back as "seen".',
    current,
  );
}
