import { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Validates one group of settings. A blank value counts as unset, and spaces around a value are dropped. */
export function readSettings<Shape extends z.ZodObject>(shape: Shape, environment: Environment): z.output<Shape> {
  const given = Object.fromEntries(
    Object.keys(shape.shape).map((name) => [name, environment[name]?.trim() || undefined]),
  );
  const result = shape.safeParse(given);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => {
    const name = String(path[0]);
    const advice = z.globalRegistry.get(shape.shape[name])?.description ?? '';
    return `${name} ${given[name] === undefined ? 'is not set' : `is not valid: ${message}`}. ${advice}`;
  });
  throw new OutdeckError('BAD_SETTING', `${problems.join('\n')}\nSettings come from the environment or from .env.`);
}
