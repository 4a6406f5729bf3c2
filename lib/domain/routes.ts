import { z } from 'zod';
import { queueNameProblem } from './job-identity';
import { jobOptionsShape } from './jobs';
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
