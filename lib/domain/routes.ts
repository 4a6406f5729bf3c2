import { z } from 'zod';
import { jobOptionsShape, queueNameProblem } from './jobs';
import { sizeShape } from './sizes';
import { textShape } from './text';

export const queueNameShape = textShape(255)
  .trim()
  .superRefine((name, context) => {
    const problem = queueNameProblem(name);
    if (problem) context.addIssue(problem);
  });

export const jobNameShape = textShape(255).trim().min(1);
/** BullMQ puts the colon after a prefix itself. */
export const prefixShape = textShape(255)
  .trim()
  .min(1)
  .refine((prefix) => !prefix.endsWith(':'), "cannot end with a colon: give it as in BullMQ's prefix option");
export const routeQueuesShape = z.array(queueNameShape).min(1).max(100);
export const routeSizeShape = sizeShape(2 ** 31 - 1);

const settingsShape = z.object({
  queues: z.array(z.string()),
  options: jobOptionsShape,
  maxBytes: z.number().nullable(),
  jobName: z.string().optional().describe("Left out where jobs have their topic's name"),
  prefix: z.string().optional().describe("BullMQ's key prefix. Left out where it is the outbox's"),
});
export type RouteSettings = z.infer<typeof settingsShape>;
/** By pattern. */
export type RouteTable = Map<string, RouteSettings>;

export const routeShape = z.object({ pattern: z.string(), ...settingsShape.shape, updatedAt: z.string() });
export type Route = z.infer<typeof routeShape>;

export const seenRouteShape = z.object({
  route: settingsShape.nullable().describe('Null if the pattern had no route'),
  takenTopics: z.array(z.string()).optional().describe('The topics that the route would take from their own queues'),
});
export type SeenRoute = z.infer<typeof seenRouteShape>;

/** Queue names as people list them: apart by spaces, commas or lines. A name that has one of those goes in quotes. */
export function splitQueueNames(list: string): string[] {
  return [...list.matchAll(/"([^"]*)"|'([^']*)'|[^\s,]+/g)].map(([word, double, single]) => double ?? single ?? word);
}

/** A queue name as `splitQueueNames` reads it back. */
export function quoteQueueName(name: string): string {
  if (!/[\s,]|^["']/.test(name)) return name;
  return name.includes('"') ? `'${name}'` : `"${name}"`;
}
