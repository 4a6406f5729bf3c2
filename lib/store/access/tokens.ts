import sql from 'sql-template-tag';
import type { Caller } from '@/lib/domain/access';
import { hasRole, type Role } from '@/lib/domain/actors';
import type { Database, Queryable, Transaction } from '../database';
import { digestOf, newSecret } from './secrets';

/** Lets secret scanners and people recognise a token. */
const TOKEN_PREFIX = 'odk_';

export interface NewToken {
  name: string;
  role: Role;
  expiresAt: Date;
}

export interface ListedToken {
  id: string;
  name: string;
  role: Role;
  hint: string;
  createdBy: string;
  createdAt: string;
  expiresAt: string;
  expired: boolean;
  usedAt: string | null;
}

function cappedRole(role: Role, ownerRole: Role | null | undefined): Role {
  return ownerRole && !hasRole({ role: ownerRole }, role) ? ownerRole : role;
}

export async function insertToken(
  tx: Transaction,
  { name, role, expiresAt }: NewToken,
  maker: Caller,
): Promise<{ id: string; token: string }> {
  const token = TOKEN_PREFIX + newSecret();
  const [row] = await tx.query<{ id: number }>(sql`
    INSERT INTO outdeck.tokens (name, role, digest, hint, owner_id, created_by, expires_at)
    VALUES (${name}, ${role}, ${digestOf(token)}, ${token.slice(0, TOKEN_PREFIX.length + 4)},
            ${maker.personId ?? null}, ${maker.name}, ${expiresAt})
    RETURNING id`);
  return { id: String(row?.id), token };
}

export async function listTokens(db: Database): Promise<ListedToken[]> {
  const tokens = await (await db.prisma()).token.findMany({ orderBy: { id: 'desc' }, include: { owner: true } });
  return tokens.map((token) => ({
    id: String(token.id),
    name: token.name,
    role: cappedRole(token.role as Role, token.owner?.role as Role | undefined),
    hint: token.hint,
    createdBy: token.createdBy,
    createdAt: token.createdAt.toISOString(),
    expiresAt: token.expiresAt.toISOString(),
    expired: token.expiresAt <= new Date(),
    usedAt: token.usedAt?.toISOString() ?? null,
  }));
}

/** Deletes the token with this id, or else those with this name. */
export function deleteTokens(tx: Transaction, idOrName: string): Promise<{ id: string; name: string }[]> {
  return tx.query(sql`
    DELETE FROM outdeck.tokens
    WHERE id::text = ${idOrName}
       OR (name = ${idOrName} AND NOT EXISTS (SELECT FROM outdeck.tokens WHERE id::text = ${idOrName}))
    RETURNING id::text, name`);
}

/** Who a token stands for, read afresh each time. Its use is noted once a minute at most, to spare writes. */
export async function callerOfToken(db: Queryable, token: string): Promise<Caller | undefined> {
  const [found] = await db.query<{ name: string; role: Role; ownerId: string | null; ownerRole: Role | null }>(sql`
    WITH live AS (SELECT * FROM outdeck.tokens WHERE digest = ${digestOf(token)} AND expires_at > now()),
         noted AS (UPDATE outdeck.tokens t SET used_at = now() FROM live
                   WHERE t.id = live.id AND (t.used_at IS NULL OR t.used_at < now() - interval '1 minute'))
    SELECT live.name, live.role, owner.id AS "ownerId", owner.role AS "ownerRole"
    FROM live LEFT JOIN outdeck.people owner ON owner.id = live.owner_id`);
  if (!found) return undefined;
  const role = cappedRole(found.role, found.ownerRole);
  return { kind: 'token', name: found.name, role, personId: found.ownerId ?? undefined };
}
