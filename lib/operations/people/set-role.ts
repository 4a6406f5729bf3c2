import { z } from 'zod';
import { roleShape } from '@/lib/domain/access';
import { changePeople, updateRole } from '@/lib/store/access/people';
import { recordAudit } from '@/lib/store/audit';
import { homeOperation, keepAnAdmin, personInput, requirePerson } from './home';

export const setRole = homeOperation('admin')
  .route({ method: 'PUT', path: '/people/{email}/role', summary: "Change a person's role", tags: ['People'] })
  .input(z.object({ ...personInput, role: roleShape }))
  .output(z.object({ email: z.string(), role: roleShape, changed: z.boolean() }))
  .handler(({ input: { email, role }, context: { home, actor } }) =>
    changePeople(home, async (tx) => {
      const person = await requirePerson(tx, email);
      if (person.role === role) return { email, role, changed: false };
      await keepAnAdmin(tx, person);
      await updateRole(tx, person.id, role);
      await recordAudit(tx, actor, { action: 'person.role', target: email, detail: { from: person.role, to: role } });
      return { email, role, changed: true };
    }),
  );
