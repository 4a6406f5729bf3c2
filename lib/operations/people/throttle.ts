import { OutdeckError } from '@/lib/domain/errors';
import { countAttempt, forgetAttempts, uncountAttempt } from '@/lib/store/access/attempts';
import type { Queryable } from '@/lib/store/database';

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

export async function unlockAccount(db: Queryable, email: string): Promise<void> {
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
