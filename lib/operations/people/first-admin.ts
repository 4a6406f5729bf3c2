import { linkPath } from '@/lib/domain/access';
import { OutdeckError } from '@/lib/domain/errors';
import { insertLink, takeSetupLink } from '@/lib/store/access/links';
import { changePeople, countAdmins, findPerson, type Person } from '@/lib/store/access/people';
import type { Database } from '@/lib/store/database';
import { addPerson } from './create';
import { hashPassword } from './passwords';

// These run before anyone has a role, so they are not in the router.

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
    if (!(await takeSetupLink(tx, secret)))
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
