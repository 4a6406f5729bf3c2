import sql from 'sql-template-tag';
import type { Queryable } from '../database';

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
