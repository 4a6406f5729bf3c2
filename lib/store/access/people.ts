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

/** Changes to people take turns, so two admins who remove each other cannot both succeed. Reads go on. */
export function changePeople<Result>(db: Database, work: (tx: Transaction) => Promise<Result>): Promise<Result> {
  return db.transaction(async (tx) => {
    await tx.script('LOCK TABLE outdeck.people IN SHARE ROW EXCLUSIVE MODE');
    return work(tx);
  });
}

export async function listPeople(db: Database): Promise<ListedPerson[]> {
  const people = await (await db.prisma()).person.findMany({
    orderBy: { email: 'asc' },
    include: { accounts: { where: { providerId: PASSWORD_PROVIDER }, select: { id: true } } },
  });
  return people.map(({ email, role, accounts, signedInAt, createdAt }) => ({
    email,
    role: role as Role,
    hasPassword: accounts.length > 0,
    signedInAt: signedInAt?.toISOString() ?? null,
    createdAt: createdAt.toISOString(),
  }));
}

export async function findPerson(db: Queryable, email: string): Promise<Person | undefined> {
  return (await db.query<Person>(sql`SELECT id, email, role FROM outdeck.people WHERE email = ${email}`))[0];
}

export async function countAdmins(db: Queryable): Promise<number> {
  return (await db.query(sql`SELECT FROM outdeck.people WHERE role = 'admin'`)).length;
}

/** Undefined where the address is taken. */
export async function insertPerson(tx: Transaction, email: string, role: Role): Promise<Person | undefined> {
  const [person] = await tx.query<Person>(sql`
    INSERT INTO outdeck.people (id, email, name, role) VALUES (${randomUUID()}, ${email}, ${email}, ${role})
    ON CONFLICT (email) DO NOTHING RETURNING id, email, role`);
  return person;
}

export async function updateRole(tx: Transaction, personId: string, role: Role): Promise<void> {
  await tx.query(sql`UPDATE outdeck.people SET role = ${role}, updated_at = now() WHERE id = ${personId}`);
}

/** Their sessions, links and tokens go with them. */
export async function deletePerson(tx: Transaction, personId: string): Promise<void> {
  await tx.query(sql`DELETE FROM outdeck.people WHERE id = ${personId}`);
}

export async function readPasswordHash(db: Queryable, email: string): Promise<string | undefined> {
  const [account] = await db.query<{ password: string }>(sql`
    SELECT password FROM outdeck.accounts a JOIN outdeck.people p ON p.id = a.person_id
    WHERE p.email = ${email} AND a.provider_id = ${PASSWORD_PROVIDER}`);
  return account?.password;
}

/** Sets the password, or with null removes it, and ends whatever the old one may have let in. */
export async function replacePassword(
  tx: Transaction,
  personId: string,
  hash: string | null,
  keptSessionId = '',
): Promise<void> {
  await tx.query(sql`
    WITH signed_out AS (DELETE FROM outdeck.sessions WHERE person_id = ${personId} AND id <> ${keptSessionId}),
         unlinked AS (DELETE FROM outdeck.sign_in_links WHERE person_id = ${personId})
    DELETE FROM outdeck.accounts WHERE person_id = ${personId} AND provider_id = ${PASSWORD_PROVIDER}`);
  if (hash === null) return;
  await tx.query(sql`
    INSERT INTO outdeck.accounts (id, person_id, provider_id, account_id, password)
    VALUES (${randomUUID()}, ${personId}, ${PASSWORD_PROVIDER}, ${personId}, ${hash})`);
}

/** Also clears away the person's expired sessions, which nothing else would. */
export async function noteSignIn(db: Queryable, personId: string): Promise<void> {
  await db.query(sql`UPDATE outdeck.people SET signed_in_at = now() WHERE id = ${personId}`);
  await db.query(sql`DELETE FROM outdeck.sessions WHERE person_id = ${personId} AND expires_at < now()`);
}
