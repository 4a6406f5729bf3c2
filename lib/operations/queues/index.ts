import { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { queueShape, runningJobShape } from '@/lib/domain/health';
import { textShape } from '@/lib/domain/text';
import { observe } from '../health/observe';
import { groupedLast } from '../health/queue-groups';
import { outboxInput, outboxOperation } from '../operation';
import { queueWarning } from '../spelling';
import { keys, tenants } from './lines';
import { pause, resume } from './pauses';
import { limit, set } from './settings';
import { nameMeant, nameShape, path, tags } from './target';

const list = outboxOperation('viewer')
  .route({
    method: 'GET',
    path,
    summary: "List queues, with the outbox's figures beside BullMQ's",
    tags,
  })
  .input(
    z.object({
      ...outboxInput,
      name: textShape(255).default('').describe('Only queues whose name contains this. An exact match comes first.'),
      limit: z.coerce.number<number>().int().min(1).optional().describe('By default, all'),
    }),
  )
  .output(z.object({ items: z.array(queueShape), total: z.number(), redisError: z.string().nullable() }))
  .handler(async ({ input: { name, limit }, context: { outbox } }) => {
    const { queues, queueGroups, redis } = await observe(outbox);
    const wanted = name.trim().toLowerCase();
    const matches = queues.filter((queue) => queue.name.toLowerCase().includes(wanted));
    const items = groupedLast(
      matches.sort((a, b) => a.name.localeCompare(b.name)),
      queueGroups,
    )
      .sort((a, b) => Number(b.name === name) - Number(a.name === name))
      .slice(0, limit)
      .map((queue) => ({ ...queue, jobs: redis.queues.get(queue.name) ?? null }));
    return { items, total: matches.length, redisError: redis.error?.message ?? null };
  });

const get = outboxOperation('viewer')
  .route({ method: 'GET', path: `${path}/{queue}`, summary: "Show a queue's figures and settings", tags })
  .input(z.object({ ...outboxInput, queue: nameShape }))
  .output(
    queueShape.extend({ runningJobs: z.array(runningJobShape).describe('Some of the running jobs, longest first') }),
  )
  .handler(async ({ input, context: { outbox } }) => {
    const name = await nameMeant(outbox.db, 'queue', input.queue);
    const { queues, redis } = await observe(outbox);
    const queue = queues.find((known) => known.name === name);
    const jobs = redis.queues.get(name) ?? null;
    if (queue) return { ...queue, jobs, runningJobs: jobs?.running ?? [] };
    throw new OutdeckError('NOT_FOUND', (await queueWarning(outbox.db, name)) ?? `There is no queue ${name}.`);
  });

export const queues = { list, get, keys, tenants, pause, resume, limit, set };
