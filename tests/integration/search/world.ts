import { call } from '@orpc/server';
import { errorGroup } from '@/lib/domain/failures';
import { messageReads } from '@/lib/operations/messages/reads';
import { testOutbox } from '../../support/outbox';

/** An outbox whose messages are written straight into the places that the test names. */
export async function searchWorld(env = {}) {
  const world = await testOutbox({ env });
  const read = (name, input = {}, role = 'admin') =>
    call(messageReads[name], { outbox: 'default', ...input }, world.as(role));

  return {
    ...world,
    read,
    /** `place` is ready, sent or a hold. `dueAgo` and `createdAgo` are in seconds. */
    async put(messages) {
      const rows = messages.map(({ payload = '{}', error, ...message }) => ({
        topic: 'orders',
        queue: 'orders',
        place: 'sent',
        dueAgo: -3600,
        createdAgo: 0,
        ...message,
        payload,
        error,
        group: error && errorGroup(error),
      }));
      await world.sql(
        `WITH given AS (
           SELECT nextval('outdeck.messages_id_seq') AS id, now() - "dueAgo" * interval '1 s' AS due, *
           FROM json_to_recordset($1) r (topic text, queue text, key text, tenant text, payload text, place text,
                                         "dueAgo" int, "createdAgo" int, error text, "group" text, stack text)
         ), messages AS (
           INSERT INTO outdeck.messages (id, event_id, created_at, size, topic, queue, key, tenant, payload)
           SELECT id, gen_random_uuid(), now() - "createdAgo" * interval '1 s', octet_length(payload), topic, queue, key, tenant, payload
           FROM given
         ), ready AS (
           INSERT INTO outdeck.ready (id, due_at, queue, position) SELECT id, due, queue, id FROM given WHERE place = 'ready'
         ), sent AS (
           INSERT INTO outdeck.sent (id, sent_at, batch, queue, position) SELECT id, now(), 1, queue, id FROM given WHERE place = 'sent'
         )
         INSERT INTO outdeck.held (id, until, hold, queue, key, position, error, error_group, stack)
         SELECT id, CASE WHEN place IN ('scheduled', 'retrying') THEN due END, place::outdeck.hold, queue, key, id, error, "group", stack
         FROM given WHERE place NOT IN ('ready', 'sent')`,
        [JSON.stringify(rows)],
      );
    },
    /** The ids of every match, from following the cursor to its end. */
    async idsOf(q, input = {}, role = 'admin') {
      const ids = [];
      let cursor = '';
      do {
        const page = await read('list', { q, cursor, order: 'oldest', limit: 1000, ...input }, role);
        ids.push(...page.items.map(({ id }) => Number(id)));
        cursor = page.nextCursor;
      } while (cursor);
      return ids;
    },
    exported: async (input, role) => new Response((await read('export', input, role)).body).text(),
  };
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
