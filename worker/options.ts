import { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { likelyMeant } from '@/lib/domain/input-problems';
import type { Fleet } from '@/lib/operations/outbox';
import { outboxSettings } from '@/lib/runtime/settings/outbox';
import { settingProblem, settingValue } from '@/lib/runtime/settings/read';
import { wireFleet } from '@/lib/runtime/wiring';
import { hostLog } from './host-log';
import type { Logger } from './types';

const { DATABASE_URL, REDIS_URL, OUTDECK_PREFIX, OUTDECK_WAKE, OUTDECK_ENVIRONMENT } = outboxSettings.shape;

function isLogger(value: unknown): boolean {
  const { info, log, warn, error } = Object(value) as Record<string, unknown>;
  return value === false || [info ?? log, warn, error].every((method) => typeof method === 'function');
}

/** Every function takes all of these, so that an application can keep one object for them. */
export const databaseOptions = z.object({
  databaseUrl: DATABASE_URL,
  redisUrl: REDIS_URL,
  prefix: OUTDECK_PREFIX,
  wake: OUTDECK_WAKE,
  environment: OUTDECK_ENVIRONMENT,
  background: z.boolean().default(true),
  logger: z
    .custom<Logger | false>(isLogger, 'must have the methods warn, error, and info or log, as console has')
    .optional(),
});

export const outboxOptions = databaseOptions.extend({
  redisUrl: REDIS_URL.unwrap().describe(REDIS_URL.description as string),
});

const flag = z.boolean().optional();
export const applyOptions = z.object({ prune: flag, keep: flag, replace: flag, confirmed: flag, dryRun: flag });

/** Checks a call's options. A message never shows a value, which may hold a password. */
export function readOptions<Shape extends z.ZodObject>(
  call: string,
  shape: Shape,
  options: unknown = {},
): z.output<Shape> {
  const refuse = (problem: string): never => {
    throw new OutdeckError('BAD_SETTING', `${call}: ${problem}`);
  };
  const names = Object.keys(shape.shape);
  if (typeof options !== 'object' || options === null)
    return refuse(`the options must be an object, such as { ${names[0]} }.`);
  const given: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(options)) {
    if (!names.includes(name)) {
      const meant = likelyMeant(name, names);
      refuse(`${name} is not an option. ${meant ? `Did you mean ${meant}?` : `The options are ${names.join(', ')}.`}`);
    }
    // Most text comes from the host's environment, so it is read as a setting is.
    given[name] = typeof value === 'string' ? settingValue({ value }, 'value') : (value ?? undefined);
  }
  const result = shape.safeParse(given);
  if (result.success) return result.data;
  const problems = result.error.issues.map((issue) => {
    const name = String(issue.path[0]);
    return settingProblem(name, given[name] === undefined ? undefined : issue, shape.shape[name]);
  });
  return refuse(problems.join('\n'));
}

/** A relay leaves NODE_ENV out: `next start` sets it to production on a laptop too, whose tests must be able to reset. */
export function fleetOf(options: z.output<typeof databaseOptions>, { isRelay = false } = {}): Fleet {
  const { OUTDECK_ENVIRONMENT: label, NODE_ENV } = process.env;
  const config = {
    name: 'default',
    DATABASE_URL: options.databaseUrl,
    REDIS_URL: options.redisUrl,
    OUTDECK_PREFIX: options.prefix,
    OUTDECK_WAKE: options.wake,
    OUTDECK_ENVIRONMENT: options.environment ?? (label || (isRelay ? undefined : NODE_ENV)),
  };
  return wireFleet([config], hostLog(options.logger));
}
