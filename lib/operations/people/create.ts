import { z } from 'zod';
import { linkPath, passwordShape, roleShape } from '@/lib/domain/access';
import type { Actor, Role } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import {
  changePeople,
  countAdmins,
  findPerson,
  insertPerson,
  type Person,
  replacePassword,
} from '@/lib/store/access/people';
import { insertLink, takeLink } from '@/lib/store/access/secrets';
import { recordAudit } from '@/lib/store/audit';
import type { Database, Transaction } from '@/lib/store/database';
import { homeOperation, personInput } from './home';
import { hashPassword } from './passwords';

interface NewPerson {
  email: string;
  role: Role;
  passwordHash?: string | undefined;
  reason?: string | undefined;
}

async function addPerson(
  tx: Transaction,
  actor: Actor,
  { email, role, passwordHash, reason }: NewPerson,
): Promise<Person> {
  const person = await insertPerson(tx, email, role);
  if (!person) throw new OutdeckError('CONFLICT', `${email} already has access. Change their role instead.`);
  if (passwordHash) await replacePassword(tx, person.id, passwordHash);
  await recordAudit(tx, actor, { action: 'person.create', target: email, reason, detail: { role } });
  return person;
}

export const create = homeOperation('admin')
  .route({ method: 'POST', path: '/people', summary: 'Give a person access', tags: ['People'] })
  .input(z.object({ ...personInput, role: roleShape, password: passwordShape.optional() }))
  .output(z.object({ email: z.string(), role: roleShape }))
  .handler(async ({ input: { email, role, password, reason }, context: { home, actor } }) => {
    const passwordHash = password && (await hashPassword(password));
    return changePeople(home, (tx) => addPerson(tx, actor, { email, role, passwordHash, reason }));
  });

// The functions below run before anyone has a role, so they are not operations of the router.

/** The path of a link that makes the first admin, or undefined once there is one. */
export async function setupLinkPath(home: Database): Promise<string | undefined> {
  if ((await countAdmins(home)) > 0) return undefined;
  return linkPath('setup', (await insertLink(home, null)).secret);
}

export function claimFirstAdmin(
  home: Database,
  { secret, email, password }: { secret: string; email: string; password: string },
): Promise<Person> {
  return changePeople(home, async (tx) => {
    if ((await countAdmins(tx)) > 0)
      throw new OutdeckError('UNAUTHORIZED', 'There is an admin already. Sign in instead.');
    if (!(await takeLink(tx, 'setup', secret)))
      throw new OutdeckError('UNAUTHORIZED', 'This link has expired. Restart "outdeck web" to get a new one.');
    const passwordHash = await hashPassword(password);
    return addPerson(tx, { kind: 'person', name: email, role: 'admin' }, { email, role: 'admin', passwordHash });
  });
}

/** The path of a link that signs in as `email`, who is made an admin if they are new. */
export function adminLinkPath(home: Database, email: string): Promise<string> {
  return changePeople(home, async (tx) => {
    const person =
      (await findPerson(tx, email)) ??
      (await addPerson(tx, { kind: 'system', name: 'outdeck', role: 'admin' }, { email, role: 'admin' }));
    return linkPath('link', (await insertLink(tx, person.id)).secret);
  });
}
