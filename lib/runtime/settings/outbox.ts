import { z } from 'zod';
import { describeError } from '@/lib/domain/errors';
import { parseRedisUrl } from '@/lib/queue/redis-url';
import { describeDatabase } from '@/lib/store/connection';

function readableBy(parse: (url: string) => unknown): (url: string, context: z.RefinementCtx) => void {
  return (url, context) => {
    try {
      parse(url);
    } catch (error) {
      context.addIssue(describeError(error));
    }
  };
}

const databaseUrl = z
  .string()
  .regex(/^postgres(ql)?:\/\//i, { error: 'it must start with postgresql://', abort: true })
  .superRefine(readableBy(describeDatabase));

export const outboxSettings = z.object({
  DATABASE_URL: databaseUrl.describe('The Postgres database, such as postgresql://user:password@localhost:5432/shop.'),
  REDIS_URL: z
    .string()
    .superRefine(readableBy(parseRedisUrl))
    .optional()
    .describe('The Redis that BullMQ uses, such as redis://localhost:6379.'),
  OUTDECK_PREFIX: z.string().default('bull').describe("BullMQ's key prefix."),
  OUTDECK_ENVIRONMENT: z.string().max(30).optional().describe('A label such as production, shown as a badge.'),
  OUTDECK_MASK: z.string().optional().describe('Payload paths that only admins see, such as card.number,*.email.'),
  OUTDECK_WAKE: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['notify', 'wal', 'poll']))
    .default('notify')
    .describe('How the worker learns of new rows: notify, wal or poll.'),
  OUTDECK_HOME_DATABASE_URL: databaseUrl
    .optional()
    .describe("The database for people, tokens and alert state. By default, the first outbox's."),
});
