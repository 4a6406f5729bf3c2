import { z } from 'zod';
import { type Caller, MAX_PASSWORD_LENGTH, passwordShape } from '@/lib/domain/access';
import { OutdeckError } from '@/lib/domain/errors';
import { textShape } from '@/lib/domain/text';
import { changePeople, readPasswordHash, replacePassword } from '@/lib/store/access/people';
import { recordAudit } from '@/lib/store/audit';
import type { Database } from '@/lib/store/database';
import { homeOperation, personInput, requirePerson } from './home';
import { hashPassword, passwordMatches } from './passwords';
import { throttled, unlockAccount } from './throttle';

const changedShape = z.object({ email: z.string() });

async function storePassword(home: Database, actor: Caller, email: string, password: string): Promise<void> {
  const hash = await hashPassword(password);
  await changePeople(home, async (tx) => {
    await replacePassword(tx, (await requirePerson(tx, email)).id, hash, actor.sessionId);
    await unlockAccount(tx, email);
    await recordAudit(tx, actor, { action: 'person.password', target: email });
  });
}

export const setPassword = homeOperation('admin')
  .route({
    method: 'PUT',
    path: '/people/{email}/password',
    summary: "Set a person's password and end their sessions",
    tags: ['People'],
  })
  .input(z.object({ ...personInput, password: passwordShape }))
  .output(changedShape)
  .handler(async ({ input: { email, password }, context: { home, actor } }) => {
    await storePassword(home, actor, email, password);
    return { email };
  });

export const changePassword = homeOperation('viewer')
  .route({
    method: 'PUT',
    path: '/me/password',
    summary: 'Change your own password and end your other sessions',
    tags: ['People'],
  })
  .input(
    z.object({
      currentPassword: textShape(MAX_PASSWORD_LENGTH).default('').describe('Needed if you have one'),
      password: passwordShape,
    }),
  )
  .output(changedShape)
  .handler(async ({ input, context: { home, actor } }) => {
    if (actor.kind !== 'person') throw new OutdeckError('BAD_INPUT', 'Only a person who signed in has a password.');
    const email = actor.name;
    const hash = await readPasswordHash(home, email);
    await throttled(home, email, 'own browser', async () => {
      if (hash && !(await passwordMatches(input.currentPassword, hash)))
        throw new OutdeckError('BAD_INPUT', 'The current password is wrong.');
    });
    await storePassword(home, actor, email, input.password);
    return { email };
  });
