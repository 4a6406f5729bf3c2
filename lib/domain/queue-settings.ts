import { z } from 'zod';
import { durationShape } from './durations';
import { formatDuration } from './format';

export const failurePolicies = ['block', 'skip'] as const;

export const DEFAULT_FINISH_WITHIN_SECONDS = 300;

/** Takes a duration as people type it and gives whole seconds. */
export const finishWithinShape = durationShape
  .refine((milliseconds) => milliseconds >= 1_000, 'must be at least 1s')
  .transform((milliseconds) => Math.round(milliseconds / 1_000));

export const queueSettingsShape = z.object({
  ordered: z.boolean().describe('Jobs with one key run one at a time, in order'),
  onFailure: z.enum(failurePolicies).describe('On an ordered queue, whether a job that fails for good blocks its key'),
  fair: z.boolean().describe('Tenants with work take turns'),
  finishWithinSeconds: z.number().describe('How long a job may stay unfinished before a finding opens'),
});
export type QueueSettings = z.infer<typeof queueSettingsShape>;

export function blocksOnFailure({ ordered, onFailure }: QueueSettings): boolean {
  return ordered && onFailure === 'block';
}

/** Such as: ordered (a failed job blocks its key) and not fair, with 5 min to finish a job. */
export function describeSettings({ ordered, onFailure, fair, finishWithinSeconds }: QueueSettings): string {
  const failure = onFailure === 'block' ? 'a failed job blocks its key' : 'a key goes on past a failed job';
  const limit = `with ${formatDuration(finishWithinSeconds * 1_000)} to finish a job`;
  return `${ordered ? `ordered (${failure})` : 'not ordered'} and ${fair ? 'fair' : 'not fair'}, ${limit}`;
}
