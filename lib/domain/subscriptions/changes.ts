import { z } from 'zod';

const changeShape = z.object({
  kind: z.enum(['route', 'queue', 'retention', 'config']),
  name: z.string().nullable().describe('The pattern or the queue. Null for the default period, and for config'),
  action: z.enum(['add', 'change', 'remove']),
  fields: z.array(z.object({ field: z.string(), from: z.string().nullable(), to: z.string().nullable() })),
});
export type Change = z.infer<typeof changeShape>;

export const appliedShape = z.object({
  changes: z.array(changeShape),
  warnings: z.array(z.string()).describe('What follows from the changes, such as history that will be deleted'),
  question: z.string().nullable().describe('Given by a dry run that needs "keep" or "replace" to be applied'),
  applied: z.boolean().describe('False for a dry run, and where nothing differs'),
  seen: z.string().describe('Names the present state and these changes. Send it back to apply exactly them'),
});
export type Applied = z.infer<typeof appliedShape>;

export function titleOf({ kind, name }: Change): string {
  const kinds = { route: 'route', queue: 'settings of queue', retention: 'retention', config: 'config' };
  return name === null ? kinds[kind] : `${kinds[kind]} ${name}`;
}

export interface DiffLine {
  sign: '+' | '-';
  text: string;
}

export function diffLines({ fields }: Change): DiffLine[] {
  return fields.flatMap(({ field, from, to }) => [
    ...(from === null ? [] : [{ sign: '-' as const, text: `${field}: ${from}` }]),
    ...(to === null ? [] : [{ sign: '+' as const, text: `${field}: ${to}` }]),
  ]);
}

/** Such as: 2 to add, 1 to remove */
export function countChanges(changes: Change[]): string {
  return changeShape.shape.action.options
    .map((action) => ({ action, count: changes.filter((change) => change.action === action).length }))
    .flatMap(({ action, count }) => (count > 0 ? `${count} to ${action}` : []))
    .join(', ');
}
