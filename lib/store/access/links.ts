import sql from 'sql-template-tag';
import type { Queryable } from '../database';
import { digestOf, newSecret } from './secrets';

const LINK_HOURS = 24;

/** Makes a one-time secret for a person, or with null for the first admin. */
export async function insertLink(db: Queryable, personId: string | null): Promise<{ secret: string; expiresAt: Date }> {
  const secret = newSecret();
  const expiresAt = new Date(Date.now() + LINK_HOURS * 3_600_000);
  await db.query(sql`
    WITH expired AS (DELETE FROM outdeck.sign_in_links WHERE expires_at < now())
    INSERT INTO outdeck.sign_in_links VALUES (${digestOf(secret)}, ${personId}, ${expiresAt})`);
  return { secret, expiresAt };
}

/** Uses up a person's link and gives their id. */
export async function takePersonLink(db: Queryable, secret: string): Promise<string | undefined> {
  const [link] = await db.query<{ personId: string }>(sql`
    DELETE FROM outdeck.sign_in_links
    WHERE digest = ${digestOf(secret)} AND person_id IS NOT NULL AND expires_at > now()
    RETURNING person_id AS "personId"`);
  return link?.personId;
}

/** Uses up a link for the first admin, and says whether it was good. */
export async function takeSetupLink(db: Queryable, secret: string): Promise<boolean> {
  const taken = await db.query(sql`
    DELETE FROM outdeck.sign_in_links
    WHERE digest = ${digestOf(secret)} AND person_id IS NULL AND expires_at > now() RETURNING digest`);
  return taken.length > 0;
}
