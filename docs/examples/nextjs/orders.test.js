import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { startTestKit } from 'outdeck-relay';

/** Starts the built application on a free port, and gives its address. */
async function startApplication(t) {
  const command = ['node_modules/next/dist/bin/next', 'start', '--hostname', '127.0.0.1', '--port', '0'];
  const server = spawn(process.execPath, command, { stdio: ['ignore', 'pipe', 'inherit'] });
  t.after(() => server.kill());
  for await (const line of createInterface(server.stdout)) {
    const url = /http:\/\/[\d.:]+/.exec(line)?.[0];
    if (url) return url;
  }
  throw new Error('Next.js did not start. Run: npm run build');
}

test('paying for an order calls its reminder off', async (t) => {
  const url = await startApplication(t);
  const ask = async (method, path) => (await fetch(url + path, { method })).json();
  // Next.js answers once `register` has finished, and so the schema exists.
  await ask('GET', '/orders/0');
  const kit = await startTestKit({ databaseUrl: process.env.DATABASE_URL, redisUrl: process.env.REDIS_URL });
  t.after(() => kit.stop());
  await kit.reset();

  const unpaid = await ask('POST', '/orders');
  const paid = await ask('POST', '/orders');
  assert.deepEqual(await ask('POST', `/orders/${paid.id}/payment`), { reminder: 'cancelled' });
  await kit.consumed({ topic: 'order-paid', key: paid.id });

  assert.equal(await kit.makeDue({ topic: 'payment-reminder' }), 1);
  await kit.consumed({ topic: 'payment-reminder', payload: { id: unpaid.id } });

  const show = (id) => ask('GET', `/orders/${id}`);
  assert.deepEqual(await show(paid.id), { id: paid.id, paid: true, reminded: false, stage: 'order-paid' });
  assert.equal((await show(unpaid.id)).reminded, true);
});
