import { handTunedBacklog, outdeckBacklog, STANDARD } from '../support/backlogs';
import { alternate } from '../support/measure';
import { printRow } from '../support/report';

const CLIENTS = 32;
const WARM_UP_MS = 1_000;
const MEASURED_MS = 4_000;
const EMPTY = { ...STANDARD, count: 0 };
const PAYLOAD = JSON.stringify({ orderId: 93, shop: 'mugshop', total: 42.5, note: 'x'.repeat(170) });

/** Commits per second from Node clients, with no relay on either side to share the processors. */
async function produce(db, insert, commitDelay) {
  await db.sql('CREATE TABLE orders (id bigserial PRIMARY KEY, shop text NOT NULL, total numeric NOT NULL)');
  const clients = await Promise.all(Array.from({ length: CLIENTS }, () => db.pool.connect()));
  const from = performance.now() + WARM_UP_MS;
  let commits = 0;
  await Promise.all(
    clients.map(async (client) => {
      await client.query(`SET commit_delay = ${commitDelay}`);
      while (performance.now() < from + MEASURED_MS) {
        await client.query('BEGIN');
        const { rows } = await client.query('INSERT INTO orders (shop, total) VALUES ($1, $2) RETURNING id', [
          'mugshop',
          42.5,
        ]);
        await client.query(insert, ['orders', PAYLOAD, rows[0].id]);
        await client.query('COMMIT');
        if (performance.now() > from) commits++;
      }
      client.release();
    }),
  );
  return { rate: commits / (MEASURED_MS / 1000) };
}

export async function producers(rig) {
  for (const commitDelay of [0, 1_000]) {
    const { ours, plain } = await alternate({
      ours: () =>
        rig.on(outdeckBacklog(EMPTY), (db) => produce(db, 'SELECT outdeck.enqueue($1, $2::text, $3)', commitDelay)),
      plain: () =>
        rig.on(handTunedBacklog(EMPTY), (db) =>
          produce(db, 'INSERT INTO outbox (topic, payload, key) VALUES ($1, $2, $3)', commitDelay),
        ),
    });
    const work = `32 clients${commitDelay ? ', `commit_delay` 1 ms' : ''}, beside a plain insert`;
    printRow(work, '/s', ours.rate, plain.rate, { atLeast: 0.8 });
  }
}
