import { OutdeckError } from '@/lib/domain/errors';
import { countAttempt, forgetAttempts, uncountAttempt } from '@/lib/store/access/attempts';
import type { Queryable } from '@/lib/store/database';

const WINDOW_SECONDS = 15 * 60;
const MAX_FAILURES = { account: 10, address: 30 };

async function spendAttempt(db: Queryable, kind: keyof typeof MAX_FAILURES, name: string): Promise<void> {
  const { attempts, secondsLeft } = await countAttempt(db, `${kind}:${name}`, WINDOW_SECONDS);
  if (attempts <= MAX_FAILURES[kind]) return;
  throw new OutdeckError(
    'TOO_MANY_REQUESTS',
    `Too many failed attempts for this ${kind}. Try again in ${Math.ceil(secondsLeft / 60)} min, or ask an admin for a sign-in link.`,
    { retryAfterSeconds: secondsLeft },
  );
}

export function unlockAccount(db: Queryable, email: string): Promise<void> {
  return forgetAttempts(db, `account:${email}`);
}

/** Runs a password check that throws when it fails. Counting comes first, so parallel guesses get no extra tries. */
export async function throttled<Result>(
  db: Queryable,
  { email, address }: { email: string; address?: string },
  check: () => Promise<Result>,
): Promise<Result> {
  if (address) await spendAttempt(db, 'address', address);
  await spendAttempt(db, 'account', email);
  const result = await check();
  await unlockAccount(db, email);
  // Only this attempt is given back: signing in to one account must not buy guesses at others.
  if (address) await uncountAttempt(db, `address:${address}`);
  return result;
}
