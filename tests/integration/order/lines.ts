import { call } from '@orpc/server';
import { messageReads } from '@/lib/operations/messages/reads';
import { queues } from '@/lib/operations/queues';
import { actionRig } from '../actions/rig';

/** An outbox whose due messages can be put into any hold, as the relay would put them. */
export async function linesRig(options) {
  const t = await actionRig(options);
  const caller = (operations) => (verb, input, role) =>
    call(operations[verb], { outbox: 'default', ...input }, t.as(role));
  return {
    ...t,
    queues: caller(queues),
    read: caller(messageReads),
    /** Commits events with the payloads {"n": 1}, {"n": 2}…, holds each as given, and gives their ids. */
    async hold(queue, holds, { key = null, tenant = null, line = null, keepsKey = true, age = '0 s' } = {}) {
      const rows = await t.sql(
        `SELECT outdeck.enqueue($1, '{"n":' || n || '}', $2, $3) AS event FROM generate_series(1, $4) n`,
        [queue, key, tenant, holds.length],
      );
      const held = await t.sql(
        `WITH wanted AS (
           SELECT id, hold, key FROM unnest($1::uuid[], $2::outdeck.hold[]) given (event_id, hold)
           JOIN outdeck.messages USING (event_id)
         ), taken AS (DELETE FROM outdeck.ready WHERE id IN (SELECT id FROM wanted) RETURNING *)
         INSERT INTO outdeck.held (id, hold, queue, key, position, line, since, error, error_group)
         SELECT id, hold, queue, CASE WHEN $4 THEN key END, position, $3, now() - $5::interval, error, error
         FROM taken JOIN wanted USING (id), LATERAL (SELECT CASE WHEN hold IN ('consumer', 'failed') THEN 'No funds' END) e (error)
         ORDER BY id RETURNING id`,
        [rows.map(({ event }) => event), holds, line, keepsKey, age],
      );
      return held.map(({ id }) => id);
    },
    async placesOf(ids) {
      const rows = await t.sql(
        `SELECT coalesce((SELECT hold::text FROM outdeck.held WHERE id = given.id),
                         (SELECT 'ready' FROM outdeck.ready WHERE id = given.id), 'sent') AS place
         FROM unnest($1::bigint[]) WITH ORDINALITY given (id, nth) ORDER BY nth`,
        [ids],
      );
      return rows.map(({ place }) => place);
    },
  };
}
