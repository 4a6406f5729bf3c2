import { z } from 'zod';

/** Text from a person or a program: bounded, and free of what Postgres cannot store. */
export function textShape(maxLength: number): z.ZodString {
  return z
    .string()
    .max(maxLength)
    .refine((text) => !/[\0\p{Surrogate}]/u.test(text), 'It contains a NUL character or half a surrogate pair.');
}

export const topicPatternShape = textShape(255).trim().min(1).describe('A topic, in which * stands for any text');
