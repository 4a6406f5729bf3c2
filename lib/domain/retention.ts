import { z } from 'zod';

export const retentionShape = z.object({
  keepSeconds: z.number(),
  rules: z.array(z.object({ pattern: z.string(), keepSeconds: z.number() })),
  hold: z.object({ by: z.string(), reason: z.string().nullable(), until: z.string().nullable() }).nullable(),
  lastPass: z.object({ at: z.string(), deleted: z.number() }).nullable(),
  /** The messages and their indexes on disk. */
  bytes: z.number(),
  sent: z.number(),
  discarded: z.number(),
  oldestAt: z.string().nullable(),
});
export type Retention = z.infer<typeof retentionShape>;
