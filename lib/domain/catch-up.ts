import { z } from 'zod';
import { plural } from './format';

/** A queue that is getting a route's history. */
export const catchUpShape = z.object({
  queue: z.string(),
  pattern: z.string(),
  since: z.string().describe('Where the history begins'),
  startedAt: z.string(),
  stage: z
    .enum(['copying', 'waiting', 'following', 'sending'])
    .describe('It copies history, waits for a transaction, follows producers that see the old routes, or only sends'),
  copied: z.number(),
});
export type CatchUp = z.infer<typeof catchUpShape>;

const stageWords: Record<CatchUp['stage'], string> = {
  copying: 'New events wait until the rest is copied.',
  waiting: 'New events wait for an open transaction, whose events must come first.',
  following: 'New events flow, and are checked until the transactions from before the route have ended.',
  sending: 'New events follow once those are sent.',
};

export function describeCatchUp({ queue, pattern, stage, copied }: CatchUp): string {
  return `${queue} is catching up with ${pattern}: ${plural(copied, 'event')} copied. ${stageWords[stage]}`;
}
