import type { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { complaintOf } from '@/lib/domain/input-problems';

export type Environment = Readonly<Record<string, string | undefined>>;

/** A blank value counts as unset. Spaces are dropped, and so are the quotes that `docker run --env-file` leaves on. */
export function settingValue(environment: Environment, name: string): string | undefined {
  return environment[name]?.trim().replace(/^(["'])(.*)\1$/s, '$2') || undefined;
}

/**
 * Kubernetes gives each pod variables for every Service. One named outdeck-worker makes OUTDECK_WORKER_PORT=tcp://…,
 * OUTDECK_WORKER_SERVICE_HOST and more. They are not meant as settings.
 */
export function isServiceLink(name: string, value: string): boolean {
  return (
    /_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP|SCTP)/.test(name) ||
    (name.endsWith('_PORT') && /^(tcp|udp|sctp):\/\//.test(value))
  );
}

/** Names a setting and what is wrong with it, then says what it is for. The value may be a secret and is left out. */
export function settingProblem(
  name: string,
  issue: z.core.$ZodIssue | undefined,
  shape: z.ZodType | undefined,
): string {
  const complaint = issue && complaintOf(issue).replace(/\.$/, '');
  const problem = complaint ? `is not valid: ${complaint.replace(/^(?=must|cannot|is |has )/, 'it ')}` : 'is not set';
  return `${name} ${problem}. ${shape?.description?.replace(/^The /, 'It is the ') ?? ''}`.trimEnd();
}

/** Validates one group of settings. */
export function readSettings<Shape extends z.ZodObject>(shape: Shape, environment: Environment): z.output<Shape> {
  const given: Record<string, string> = {};
  for (const name of Object.keys(shape.shape)) {
    const value = settingValue(environment, name);
    if (value && !isServiceLink(name, value)) given[name] = value;
  }
  const result = shape.safeParse(given);
  if (result.success) return result.data;
  const problems = result.error.issues.map((issue) => {
    const name = String(issue.path[0]);
    return settingProblem(name, given[name] === undefined ? undefined : issue, shape.shape[name]);
  });
  throw new OutdeckError('BAD_SETTING', `${problems.join('\n')}\nSettings come from the environment or from .env.`);
}
