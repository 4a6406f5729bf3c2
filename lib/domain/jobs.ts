import { z } from 'zod';

const count = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);
const removal = z.union([z.boolean(), count, z.strictObject({ age: count.optional(), count: count.optional() })]);

/** The BullMQ job options that a route may set. */
export const jobOptionsShape = z.strictObject({
  attempts: z.int().min(1).max(10_000).optional(),
  backoff: z
    .strictObject({
      type: z.string().min(1).max(100),
      delay: count.optional(),
      jitter: z.number().min(0).max(1).optional(),
    })
    .optional(),
  priority: z.int().min(0).max(2_097_151).optional(),
  removeOnComplete: removal.optional(),
  removeOnFail: removal.optional(),
});
export type JobOptions = z.infer<typeof jobOptionsShape>;

/** The column `messages.job`: what sets one message's job apart from its route's. */
export interface JobOverrides {
  name?: string;
  options?: JobOptions;
  /** Set by a replay that should run again even where an inbox has seen the event. */
  reprocess?: string;
}
