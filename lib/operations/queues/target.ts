import { z } from 'zod';
import { queueNameShape } from '@/lib/domain/routes';
import { reasonShape, textShape } from '@/lib/domain/text';
import type { Queryable } from '@/lib/store/database';
import { isKnownName } from '@/lib/store/search/names';

export const path = '/outboxes/{outbox}/queues';
export const tags = ['Queues'];

export const nameShape = textShape(255).regex(/\S/, 'cannot be empty');

/** Any queue, also one whose name BullMQ refuses. */
export const targetShape = z.object({ queue: nameShape, reason: reasonShape.optional() });

/** A queue that can have jobs. */
export const usableTargetShape = targetShape.extend({
  queue: nameShape.superRefine((name, context) => {
    for (const { message } of queueNameShape.safeParse(name).error?.issues ?? []) context.addIssue(message);
  }),
});

/** Spaces around a typed name are a slip, unless a producer has used a name that really has them. */
export async function nameMeant(db: Queryable, field: 'queue' | 'tenant', typed: string): Promise<string> {
  return typed !== typed.trim() && (await isKnownName(db, field, typed)) ? typed : typed.trim();
}
