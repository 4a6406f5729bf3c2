import sql from 'sql-template-tag';
import type { Queryable } from './database';

/** Sums the appended rows into one per queue and place. */
export async function foldTallies(db: Queryable): Promise<void> {
  await db.query(sql`
    WITH folded AS (
      DELETE FROM outdeck.tallies WHERE id = ANY (ARRAY(
        SELECT id FROM outdeck.tallies
        WHERE (queue, place) IN (SELECT queue, place FROM outdeck.tallies GROUP BY queue, place HAVING count(*) > 1)
        FOR UPDATE SKIP LOCKED))
      RETURNING queue, place, delta
    )
    INSERT INTO outdeck.tallies (queue, place, delta)
    SELECT queue, place, sum(delta) FROM folded GROUP BY queue, place HAVING sum(delta) <> 0`);
}
