import { z } from 'zod';
import { plural } from './format';

export const RESET_WARNING =
  'This deletes every message, idempotency key and run, their jobs in Redis, and the rows of the inbox. Routes, settings, people, tokens and the audit log stay.';

/** Such as `production`, `eu-prod` or `live`, and not `pre-prod`. */
export function isProduction(environment: string | null | undefined): boolean {
  return /(?<![a-z]|(?:pre|non|not)[^a-z])(prod|prd|live)/i.test(environment ?? '');
}

export const resetShape = z.object({
  messages: z.int(),
  idempotencyKeys: z.int(),
  inboxRows: z.int(),
  jobs: z.int(),
  interruptedJobs: z.int().describe('Jobs that were deleted while a consumer was still running them'),
});
export type ResetTotals = z.infer<typeof resetShape>;

export function describeReset({ messages, idempotencyKeys, inboxRows, jobs, interruptedJobs }: ResetTotals): string {
  const deleted = [plural(messages, 'message'), plural(jobs, 'job'), plural(idempotencyKeys, 'idempotency key')];
  const interrupted = interruptedJobs > 0 ? ` Consumers were still running ${plural(interruptedJobs, 'job')}.` : '';
  return `The outbox is empty. Deleted ${deleted.join(', ')} and ${plural(inboxRows, 'inbox row')}.${interrupted}`;
}
