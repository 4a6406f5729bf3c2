import { emailShape } from '@/lib/domain/access';
import type { Role } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { reasonShape } from '@/lib/domain/text';
import { countAdmins, findPerson, type Person } from '@/lib/store/access/people';
import type { Queryable } from '@/lib/store/database';
import { operation } from '../operation';
import { requireCurrentSchema } from '../schema';

export const personInput = {
  email: emailShape.describe("The person's e-mail address"),
  reason: reasonShape.optional(),
};

/** An operation on the home database, which arrives as `context.home`. */
export function homeOperation(role: Role) {
  return operation(role).use(async ({ context: { fleet }, next }, input) => {
    await requireCurrentSchema(fleet.home);
    // Only a password's hash is stored.
    await fleet.home.requireStorable({ ...Object(input), password: '', currentPassword: '' });
    return next({ context: { home: fleet.home } });
  });
}

export async function requirePerson(db: Queryable, email: string): Promise<Person> {
  const person = await findPerson(db, email);
  if (person) return person;
  throw new OutdeckError('NOT_FOUND', `Nobody has the address ${email}. Add them with: outdeck user create ${email}`);
}

/** Refuses to demote or remove the last admin. Call it within `changePeople`, which makes such changes take turns. */
export async function keepAnAdmin(db: Queryable, leaving: Person): Promise<void> {
  if (leaving.role !== 'admin' || (await countAdmins(db)) > 1) return;
  throw new OutdeckError('CONFLICT', `${leaving.email} is the last admin. Make someone else an admin first.`);
}
