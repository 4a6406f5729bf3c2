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

/** Queue names as people list them: on lines of their own, or with commas. */
export function splitQueueNames(list: string): string[] {
  return list.split(/[\n,]/).filter((name) => name.trim() !== '');
}
