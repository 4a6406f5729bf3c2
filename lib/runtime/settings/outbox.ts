import { z } from 'zod';
import { describeError } from '@/lib/domain/errors';
import { parseRedisUrl } from '@/lib/queue/redis-url';
import { describeDatabase } from '@/lib/store/connection';

/** A /, ? or # in a password ends the URL's authority early, and part of the password would be taken for the host. */
function hasStrayAt(url: string): boolean {
  return url.replace(/^[^/]*\/\/[^/?#]*|[?&]\w+=[^&#]*/g, '').includes('@');
}

function readableBy(parse: (url: string) => unknown): (url: string, context: z.RefinementCtx) => void {
  return (url, context) => {
    try {
      parse(url);
    } catch (error) {
      const reason = describeError(error);
      context.addIssue(
        /^Invalid URL|^URI/.test(reason)
          ? 'it cannot be read as a URL. In a password, write # as %23 and % as %25'
          : reason,
      );
    }
  };
}

const databaseUrl = z
  .string()
  .refine((url) => !/^prisma(\+postgres)?:/i.test(url), {
    error: 'Prisma Accelerate speaks HTTP, and Outdeck needs the direct postgresql:// URL',
    abort: true,
  })
  .regex(/^postgres(ql)?:\/\//i, { error: 'must start with postgresql://', abort: true })
  .refine((url) => !hasStrayAt(url), {
    error: 'its password has a /, ? or # in it, which a URL writes as %2F, %3F and %23',
    abort: true,
  })
  .superRefine(readableBy(describeDatabase));

export const outboxSettings = z.object({
  DATABASE_URL: databaseUrl.describe('The Postgres database, such as postgresql://app@localhost:5432/shop.'),
  REDIS_URL: z
    .string()
    .superRefine(readableBy(parseRedisUrl))
    .optional()
    .describe('The Redis that BullMQ uses, such as redis://localhost:6379.'),
  OUTDECK_PREFIX: z.string().default('bull').describe("BullMQ's key prefix."),
  OUTDECK_ENVIRONMENT: z
    .string()
    .max(30)
    .optional()
    .describe('A label for the badge. With the label production, a reset is refused.'),
  OUTDECK_MASK: z
    .string()
    .transform((paths) => paths.split(',').flatMap((path) => path.trim() || []))
    .optional()
    .describe('Payload paths that only admins see, such as card.number,*.email.'),
  OUTDECK_WAKE: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['notify', 'wal', 'poll']))
    .default('notify')
    .describe('How the worker learns of new rows: notify, wal or poll.'),
});

export const fleetSettings = z.object({
  OUTDECK_CONFIG: z
    .string()
    .optional()
    .describe('The path of a YAML or JSON file that lists several outboxes. It replaces DATABASE_URL and REDIS_URL.'),
  OUTDECK_HOME_DATABASE_URL: databaseUrl
    .optional()
    .describe("The database for people, tokens and alert state. By default, the first outbox's."),
  OUTDECK_DEMO_CONTROL: z.string().optional().describe('Set by the demo for its own processes: where it takes orders.'),
});
