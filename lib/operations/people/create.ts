import { z } from 'zod';
import { passwordShape, roleShape } from '@/lib/domain/access';
import type { Actor, Role } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { changePeople, insertPerson, type Person, replacePassword } from '@/lib/store/access/people';
import { recordAudit } from '@/lib/store/audit';
import type { Transaction } from '@/lib/store/database';
import { homeOperation, personInput } from './home';
import { hashPassword } from './passwords';

interface NewPerson {
  email: string;
  role: Role;
  passwordHash?: string | undefined;
}

export async function addPerson(
  tx: Transaction,
  actor: Actor,
  { email, role, passwordHash }: NewPerson,
): Promise<Person> {
  const person = await insertPerson(tx, email, role);
  if (!person) throw new OutdeckError('CONFLICT', `${email} already has access. Change their role instead.`);
  if (passwordHash) await replacePassword(tx, person.id, passwordHash);
  await recordAudit(tx, actor, { action: 'person.create', target: email, detail: { role } });
  return person;
}

export const create = homeOperation('admin')
  .route({ method: 'POST', path: '/people', summary: 'Give a person access', tags: ['People'] })
  .input(z.object({ ...personInput, role: roleShape, password: passwordShape.optional() }))
  .output(z.object({ email: z.string(), role: roleShape }))
  .handler(async ({ input: { email, role, password }, context: { home, actor } }) => {
    const passwordHash = password && (await hashPassword(password));
    return changePeople(home, (tx) => addPerson(tx, actor, { email, role, passwordHash }));
  });
