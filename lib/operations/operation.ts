import { os } from '@orpc/server';
import { z } from 'zod';
import { type Actor, hasRole, type Role } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import type { Fleet } from './outbox';
import { requireCurrentSchema } from './schema';

export interface OperationContext {
  fleet: Fleet;
  actor: Actor;
}

export interface OperationMeta {
  role?: Role;
}

/** Spread into the input of every operation on one outbox. */
export const outboxInput = { outbox: z.string().max(100).describe('The name of the outbox') };

/** Starts an operation that needs the given role. Console, API and command line all call the result. */
export function operation(role: Role) {
  return os
    .$context<OperationContext>()
    .$meta<OperationMeta>({ role })
    .use(({ context, next }) => {
      if (hasRole(context.actor, role)) return next();
      throw new OutdeckError(
        'FORBIDDEN',
        `This needs the ${role} role, and you have ${context.actor.role}. Ask an admin.`,
      );
    });
}

/** An operation on the outbox that its input names, which arrives as `context.outbox`. */
export function outboxOperation(role: Role, { needsSchema = true } = {}) {
  return operation(role).use(async ({ context, next }, input) => {
    const named = z.object(outboxInput).safeParse(input);
    if (!named.success) throw new OutdeckError('BAD_INPUT', 'Name the outbox, such as "default".');
    const outbox = context.fleet.outbox(named.data.outbox);
    if (needsSchema) await requireCurrentSchema(outbox.db);
    await outbox.db.requireStorable(input);
    return next({ context: { outbox } });
  });
}
