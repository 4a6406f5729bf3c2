import { z } from 'zod';
import { type Caller, MAX_PASSWORD_LENGTH, passwordShape } from '@/lib/domain/access';
import { OutdeckError } from '@/lib/domain/errors';
import { textShape } from '@/lib/domain/text';
import {
  changePeople,
  countAttempt,
  forgetAttempts,
  type Person,
  readPasswordHash,
  replacePassword,
  uncountAttempt,
} from '@/lib/store/access/people';
import { deleteTokens } from '@/lib/store/access/secrets';
import { recordAudit } from '@/lib/store/audit';
import type { Queryable, Transaction } from '@/lib/store/database';
import { homeOperation, personInput, requirePerson } from './home';

// better-auth loads on first use, so that commands which touch no password start faster.

export async function hashPassword(password: string): Promise<string> {
  return (await import('better-auth/crypto')).hashPassword(password);
}

async function passwordMatches(password: string, hash: string): Promise<boolean> {
  return (await import('better-auth/crypto')).verifyPassword({ password, hash });
}

const WINDOW_SECONDS = 15 * 60;
const MAX_FAILURES = { account: 10, address: 30, browser: 10 };

async function spendAttempt(db: Queryable, kind: keyof typeof MAX_FAILURES, name: string): Promise<void> {
  const { attempts, secondsLeft } = await countAttempt(db, `${kind}:${name}`, WINDOW_SECONDS);
  if (attempts <= MAX_FAILURES[kind]) return;
  throw new OutdeckError(
    'TOO_MANY_REQUESTS',
    `Too many failed attempts for this ${kind}. Try again in ${Math.ceil(secondsLeft / 60)} min, or ask an admin for a sign-in link.`,
    { retryAfterSeconds: secondsLeft },
  );
}

async function unlockAccount(db: Queryable, email: string): Promise<void> {
  await forgetAttempts(db, `account:${email}`);
  await forgetAttempts(db, `browser:${email}`);
}

/**
 * Runs a password check that throws when it fails. Counting comes first, so parallel guesses get no extra tries.
 * The browsers that a person has signed in with have a count of their own, which no stranger can use up.
 */
export async function throttled<Result>(
  db: Queryable,
  email: string,
  from: 'own browser' | { address: string },
  check: () => Promise<Result>,
): Promise<Result> {
  const kind = from === 'own browser' ? 'browser' : 'account';
  if (from !== 'own browser') await spendAttempt(db, 'address', from.address);
  await spendAttempt(db, kind, email);
  const result = await check();
  await forgetAttempts(db, `${kind}:${email}`);
  // Only this attempt is given back: signing in to one account must not buy guesses at others.
  if (from !== 'own browser') await uncountAttempt(db, `address:${from.address}`);
  return result;
}

/**
 * Sets or removes a password for an admin. Whoever knew the old one could have made tokens with it, so the
 * person's tokens are revoked too. Gives their names.
 */
export async function resetPassword(
  tx: Transaction,
  actor: Caller,
  person: Person,
  hash: string | null,
): Promise<string[]> {
  await replacePassword(tx, person.id, hash, hash ? actor.sessionId : undefined);
  await unlockAccount(tx, person.email);
  const revoked = await deleteTokens(tx, { ownerId: person.id });
  const reason = `The password of ${person.email} was reset`;
  for (const { id, name } of revoked)
    await recordAudit(tx, actor, { action: 'token.revoke', target: name, reason, detail: { id } });
  return revoked.map(({ name }) => name);
}

export const revokedTokensShape = z.array(z.string()).describe('The names of the tokens that the reset revoked');

export const setPassword = homeOperation('admin')
  .route({
    method: 'PUT',
    path: '/people/{email}/password',
    summary: "Set a person's password, end their sessions and revoke their tokens",
    tags: ['People'],
  })
  .input(z.object({ ...personInput, password: passwordShape }))
  .output(z.object({ email: z.string(), revokedTokens: revokedTokensShape }))
  .handler(async ({ input: { email, password, reason }, context: { home, actor } }) => {
    const hash = await hashPassword(password);
    return changePeople(home, async (tx) => {
      const revokedTokens = await resetPassword(tx, actor, await requirePerson(tx, email), hash);
      await recordAudit(tx, actor, { action: 'person.password', target: email, reason });
      return { email, revokedTokens };
    });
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
  .output(z.object({ email: z.string() }))
  .handler(async ({ input, context: { home, actor } }) => {
    if (actor.kind !== 'person') throw new OutdeckError('BAD_INPUT', 'Only a person who signed in has a password.');
    const email = actor.name;
    const hash = await readPasswordHash(home, { email });
    await throttled(home, email, 'own browser', async () => {
      if (hash && !(await passwordMatches(input.currentPassword, hash)))
        throw new OutdeckError('BAD_INPUT', 'The current password is wrong.');
    });
    const newHash = await hashPassword(input.password);
    await changePeople(home, async (tx) => {
      await replacePassword(tx, (await requirePerson(tx, email)).id, newHash, (actor as Caller).sessionId);
      await unlockAccount(tx, email);
      await recordAudit(tx, actor, { action: 'person.password', target: email });
    });
    return { email };
  });
