import { z } from 'zod';
import { jobOptionsShape, queueNameProblem } from './jobs';
import { textShape } from './text';

export const queueNameShape = textShape(255)
  .trim()
  .superRefine((name, context) => {
    const problem = queueNameProblem(name);
    if (problem) context.addIssue(problem);
  });

export const routeShape = z.object({
  pattern: z.string(),
  queues: z.array(z.string()),
  options: jobOptionsShape,
  maxBytes: z.number().nullable(),
  updatedAt: z.string(),
});
export type Route = z.infer<typeof routeShape>;

/** Queue names as people list them: apart by spaces, commas or lines. A name that has one of those goes in quotes. */
export function splitQueueNames(list: string): string[] {
  return [...list.matchAll(/"([^"]*)"|'([^']*)'|[^\s,]+/g)].map(([word, double, single]) => double ?? single ?? word);
}

/** A queue name as `splitQueueNames` reads it back. */
export function quoteQueueName(name: string): string {
  if (!/[\s,]|^["']/.test(name)) return name;
  return name.includes('"') ? `'${name}'` : `"${name}"`;
}
