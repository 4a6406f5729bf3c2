import { randomUUID } from 'node:crypto';
import sql from 'sql-template-tag';
import type { Role } from '@/lib/domain/actors';
import type { Database, Queryable, Transaction } from '../database';

/** better-auth's name for the account that holds a password. */
const PASSWORD_PROVIDER = 'credential';

export interface Person {
  id: string;
  email: string;
  role: Role;
}

export interface ListedPerson {
  email: string;
  role: Role;
  hasPassword: boolean;
  signedInAt: string | null;
  createdAt: string;
}

/** Runs changes to people one at a time, so that two admins cannot remove each other. Reads are not blocked. */
export function changePeople<Result>(db: Database, work: (tx: Transaction) => Promise<Result>): Promise<Result> {
  return db.transaction(async (tx) => {
    await tx.script('LOCK TABLE outdeck.people IN SHARE ROW EXCLUSIVE MODE');
    return work(tx);
  });
}

export async function listPeople(db: Queryable): Promise<ListedPerson[]> {
  const accounts = { where: { providerId: PASSWORD_PROVIDER }, select: { id: true } };
  const people = await db.records(({ person }) =>
    person.findMany({ orderBy: { email: 'asc' }, include: { accounts } }),
  );
  return people.map(({ email, role, accounts, signedInAt, createdAt }) => ({
    email,
    role: role as Role,
    hasPassword: accounts.length > 0,
    signedInAt: signedInAt?.toISOString() ?? null,
    createdAt: createdAt.toISOString(),
  }));
}

export async function findPerson(db: Queryable, email: string): Promise<Person | undefined> {
  const found = await db.records(({ person }) => person.findUnique({ where: { email } }));
  return found ? { id: found.id, email, role: found.role as Role } : undefined;
}

export function countAdmins(db: Queryable): Promise<number> {
  return db.records(({ person }) => person.count({ where: { role: 'admin' } }));
}

/** Gives undefined if someone has the address already. */
export async function insertPerson(tx: Transaction, email: string, role: Role): Promise<Person | undefined> {
  const added = { id: randomUUID(), email, role };
  const data = { ...added, name: email };
  const { count } = await tx.records(({ person }) => person.createMany({ data, skipDuplicates: true }));
  return count > 0 ? added : undefined;
}

export async function updateRole(tx: Transaction, id: string, role: Role): Promise<void> {
  await tx.records(({ person }) => person.updateMany({ where: { id }, data: { role, updatedAt: new Date() } }));
}

/** Also deletes the person's sessions, links and tokens, through their foreign keys. */
export async function deletePerson(tx: Transaction, id: string): Promise<void> {
  await tx.records(({ person }) => person.deleteMany({ where: { id } }));
}

export async function readPasswordHash(
  db: Queryable,
  whose: { email: string } | { id: string },
): Promise<string | undefined> {
  const where = { person: whose, providerId: PASSWORD_PROVIDER };
  return (await db.records(({ account }) => account.findFirst({ where })))?.password ?? undefined;
}

/** Sets a password, or with null removes it. The person's links and their other sessions end. */
export function replacePassword(
  tx: Transaction,
  userId: string,
  hash: string | null,
  keptSessionId = '',
): Promise<void> {
  const owner = { userId, providerId: PASSWORD_PROVIDER };
  return tx.records(async ({ session, signInLink, account }) => {
    await session.deleteMany({ where: { userId, id: { not: keptSessionId } } });
    await signInLink.deleteMany({ where: { personId: userId } });
    await account.deleteMany({ where: owner });
    if (hash) await account.createMany({ data: { ...owner, id: randomUUID(), accountId: userId, password: hash } });
  });
}

/** Records the time of a sign-in, and deletes the person's expired sessions, which nothing else would. */
export function recordSignIn(db: Queryable, id: string): Promise<void> {
  return db.records(async ({ person, session }) => {
    await person.updateMany({ where: { id }, data: { signedInAt: new Date() } });
    await session.deleteMany({ where: { userId: id, expiresAt: { lt: new Date() } } });
  });
}

export interface Attempts {
  attempts: number;
  secondsLeft: number;
}

/**
 * Counts one more attempt in the subject's window, which opens with its first attempt. This is SQL because parallel
 * guesses must be counted, and an ended window restarted, in one statement.
 */
export async function countAttempt(db: Queryable, subject: string, windowSeconds: number): Promise<Attempts> {
  await db.query(sql`
    DELETE FROM outdeck.sign_in_attempts WHERE subject IN (
      SELECT subject FROM outdeck.sign_in_attempts WHERE expires_at < now() LIMIT 100 FOR UPDATE SKIP LOCKED)`);
  const [counted] = await db.query<Attempts>(sql`
    INSERT INTO outdeck.sign_in_attempts AS a VALUES (${subject}, 1, now() + ${windowSeconds} * interval '1 s')
    ON CONFLICT (subject) DO UPDATE SET
      attempts = CASE WHEN a.expires_at < now() THEN 1 ELSE a.attempts + 1 END,
      expires_at = CASE WHEN a.expires_at < now() THEN excluded.expires_at ELSE a.expires_at END
    RETURNING attempts, ceil(extract(epoch FROM expires_at - now()))::int AS "secondsLeft"`);
  return counted as Attempts;
}

export async function uncountAttempt(db: Queryable, subject: string): Promise<void> {
  await db.records(({ signInAttempts }) =>
    signInAttempts.updateMany({ where: { subject }, data: { attempts: { decrement: 1 } } }),
  );
}

export async function forgetAttempts(db: Queryable, subject: string): Promise<void> {
  await db.records(({ signInAttempts }) => signInAttempts.deleteMany({ where: { subject } }));
}
