import { createHash, randomBytes } from 'node:crypto';
import type { Caller } from '@/lib/domain/access';
import { hasRole, type Role } from '@/lib/domain/actors';
import type { Queryable, Transaction } from '../database';

// Sign-in links and API tokens. Like sessions, they expire by the clock of this process, not that of Postgres.

const LINK_HOURS = 24;
/** Lets secret scanners and people recognise a token. */
const TOKEN_PREFIX = 'odk_';
/** A token's last use is written at most this often, so that reading through the API causes few writes. */
const USE_PRECISION_MS = 60_000;

/** Hexadecimal, so that a double click selects all of it and a terminal takes all of it into a link. */
function newSecret(): string {
  return randomBytes(24).toString('hex');
}

/** Only this hash of a secret is stored. Secrets are random, so a slow hash would add nothing. */
function digestOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}

/** Makes the secret of a link that signs a person in. With null, it is a link that makes the first admin. */
export function insertLink(db: Queryable, personId: string | null): Promise<{ secret: string; expiresAt: Date }> {
  const secret = newSecret();
  const expiresAt = new Date(Date.now() + LINK_HOURS * 3_600_000);
  return db.records(async ({ signInLink }) => {
    await signInLink.deleteMany({ where: { expiresAt: { lt: new Date() } } });
    await signInLink.createMany({ data: { digest: digestOf(secret), personId, expiresAt } });
    return { secret, expiresAt };
  });
}

/** Uses up a link. Of several requests with one secret, only the one that deletes the row gets it. */
export function takeLink(
  db: Queryable,
  kind: 'person' | 'setup',
  secret: string,
): Promise<{ personId: string | null } | null> {
  const personId = kind === 'person' ? { not: null } : null;
  const where = { digest: digestOf(secret), personId, expiresAt: { gt: new Date() } };
  return db.records(async ({ signInLink }) => {
    const link = await signInLink.findFirst({ where });
    return link && (await signInLink.deleteMany({ where })).count > 0 ? link : null;
  });
}

interface NewToken {
  name: string;
  role: Role;
  expiresAt: Date;
}

export interface NamedToken {
  id: string;
  name: string;
}

interface ListedToken extends NamedToken {
  role: Role;
  hint: string;
  createdBy: string;
  createdAt: string;
  expiresAt: string;
  expired: boolean;
  usedAt: string | null;
}

/** A token never has a higher role than its owner has now. */
function currentRole(token: { role: string; owner: { role: string } | null }): Role {
  const [role, ownerRole] = [token.role, token.owner?.role ?? token.role] as [Role, Role];
  return hasRole({ role: ownerRole }, role) ? role : ownerRole;
}

export async function insertToken(
  tx: Transaction,
  wanted: NewToken,
  maker: Caller,
): Promise<{ id: string; token: string }> {
  const secret = TOKEN_PREFIX + newSecret();
  const hint = secret.slice(0, TOKEN_PREFIX.length + 4);
  const data = { ...wanted, digest: digestOf(secret), hint, ownerId: maker.personId, createdBy: maker.name };
  const { id } = await tx.records(({ token }) => token.create({ data }));
  return { id: String(id), token: secret };
}

export async function listTokens(db: Queryable): Promise<ListedToken[]> {
  const tokens = await db.records(({ token }) => token.findMany({ orderBy: { id: 'desc' }, include: { owner: true } }));
  return tokens.map((token) => ({
    id: String(token.id),
    name: token.name,
    role: currentRole(token),
    hint: token.hint,
    createdBy: token.createdBy,
    createdAt: token.createdAt.toISOString(),
    expiresAt: token.expiresAt.toISOString(),
    expired: token.expiresAt <= new Date(),
    usedAt: token.usedAt?.toISOString() ?? null,
  }));
}

/** Deletes the tokens with one id, one name or one owner, and names them. */
export function deleteTokens(
  tx: Transaction,
  where: { id: number } | { name: string } | { ownerId: string },
): Promise<NamedToken[]> {
  return tx.records(async ({ token }) => {
    const found = await token.findMany({ where, orderBy: { id: 'asc' } });
    await token.deleteMany({ where });
    return found.map(({ id, name }) => ({ id: String(id), name }));
  });
}

/** The caller that a token stands for. Nothing is cached, so a revocation counts at once. */
export function callerOfToken(db: Queryable, secret: string): Promise<Caller | undefined> {
  const now = new Date();
  const where = { digest: digestOf(secret), expiresAt: { gt: now } };
  return db.records(async ({ token }) => {
    const found = await token.findUnique({ where, include: { owner: true } });
    if (!found) return undefined;
    if (now.getTime() - (found.usedAt?.getTime() ?? 0) > USE_PRECISION_MS)
      await token.updateMany({ where, data: { usedAt: now } });
    return { kind: 'token', name: found.name, role: currentRole(found), personId: found.ownerId ?? undefined };
  });
}
