import { z } from 'zod';

export const failurePolicies = ['block', 'skip'] as const;

export const queueSettingsShape = z.object({
  ordered: z.boolean().describe('Jobs with one key run one at a time, in order'),
  onFailure: z.enum(failurePolicies).describe('On an ordered queue, whether a job that fails for good blocks its key'),
  fair: z.boolean().describe('Tenants with work take turns'),
});
export type QueueSettings = z.infer<typeof queueSettingsShape>;

export function blocksOnFailure({ ordered, onFailure }: QueueSettings): boolean {
  return ordered && onFailure === 'block';
}

/** Such as: ordered (a failed job blocks its key) and not fair. */
export function describeSettings({ ordered, onFailure, fair }: QueueSettings): string {
  const failure = onFailure === 'block' ? 'a failed job blocks its key' : 'a key goes on past a failed job';
  return `${ordered ? `ordered (${failure})` : 'not ordered'} and ${fair ? 'fair' : 'not fair'}`;
}
