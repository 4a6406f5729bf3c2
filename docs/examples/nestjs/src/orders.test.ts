import assert from 'node:assert/strict';
import { test } from 'node:test';
import { NestFactory } from '@nestjs/core';
import { startTestKit } from 'outdeck-relay';
import { AppModule } from './app.module';
import { urls } from './connections';

test('paying for an order calls its reminder off', async (t) => {
  const app = await NestFactory.create(AppModule);
  t.after(() => app.close());
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();
  const ask = async (method: string, path: string) => (await fetch(url + path, { method })).json();
  const kit = await startTestKit(urls);
  t.after(() => kit.stop());
  await kit.reset();

  const unpaid = await ask('POST', '/orders');
  const paid = await ask('POST', '/orders');
  assert.deepEqual(await ask('POST', `/orders/${paid.id}/payment`), { reminder: 'cancelled' });
  await kit.consumed({ topic: 'order-paid', key: paid.id });

  assert.equal(await kit.makeDue({ topic: 'payment-reminder' }), 1);
  await kit.consumed({ topic: 'payment-reminder', payload: { id: unpaid.id } });

  const show = (id: number) => ask('GET', `/orders/${id}`);
  assert.deepEqual(await show(paid.id), { id: paid.id, paid: true, reminded: false, stage: 'order-paid' });
  assert.equal((await show(unpaid.id)).reminded, true);
});
