import { supervisorAt } from '@/lib/demo/control/client';
import type { Actor, Role } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { recordAudit } from '@/lib/store/audit';
import { outboxOperation } from '../operation';
import type { Outbox } from '../outbox';

/** An operation that exists only in the demo. It acts through `context.supervisor`, on what the demo started. */
export function demoOperation(role: Role) {
  return outboxOperation(role).use(({ context: { outbox }, next }) => {
    if (outbox.demo) return next({ context: { supervisor: supervisorAt(outbox.demo) } });
    throw new OutdeckError('NOT_FOUND', 'This exists only in the demo. Start that with "outdeck demo".');
  });
}

/** The change was made by another process, so its record follows in a transaction of its own. */
export function auditDemo(
  { outbox, actor }: { outbox: Outbox; actor: Actor },
  verb: string,
  target: string,
): Promise<void> {
  return outbox.db.transaction((tx) => recordAudit(tx, actor, { action: `demo.${verb}`, target }));
}
