import { z } from 'zod';
import { changePeople, deletePerson } from '@/lib/store/access/people';
import { recordAudit } from '@/lib/store/audit';
import { homeOperation, keepAnAdmin, personInput, requirePerson } from './home';

export const remove = homeOperation('admin')
  .route({
    method: 'DELETE',
    path: '/people/{email}',
    summary: 'Remove a person, with their sessions and the tokens they made',
    tags: ['People'],
  })
  .input(z.object(personInput))
  .output(z.object({ email: z.string() }))
  .handler(({ input: { email }, context: { home, actor } }) =>
    changePeople(home, async (tx) => {
      const person = await requirePerson(tx, email);
      await keepAnAdmin(tx, person);
      await deletePerson(tx, person.id);
      await recordAudit(tx, actor, { action: 'person.delete', target: email, detail: { role: person.role } });
      return { email };
    }),
  );
