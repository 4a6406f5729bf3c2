import { expect, onTestFinished, test } from 'vitest';
import { testDatabase } from '../support/outbox';
import { expectEverythingWorks, numbers, testApplication } from './support/application';
import { testRedisNode } from './support/servers';

/** A primary, a replica and three sentinels, all with passwords. */
async function underSentinel() {
  const data = ['masterauth data-password', 'repl-diskless-sync-delay 0'];
  const primary = await testRedisNode(data, { password: 'data-password' });
  const replica = await testRedisNode([...data, `replicaof 127.0.0.1 ${primary.port}`], { password: 'data-password' });
  await expect.poll(() => replica.admin.info('replication')).toContain('master_link_status:up');
  const watch = [
    `sentinel monitor shop 127.0.0.1 ${primary.port} 2`,
    'sentinel auth-pass shop data-password',
    'sentinel down-after-milliseconds shop 3000',
    'sentinel failover-timeout shop 5000',
  ];
  const sentinels = await Promise.all(
    [1, 2, 3].map(() => testRedisNode(watch, { sentinel: true, password: 'sentinel-password' })),
  );
  for (const { admin } of sentinels) {
    await expect.poll(() => admin.info('sentinel')).toContain('slaves=1,sentinels=3');
  }

  const hosts = sentinels.map(({ port }) => `127.0.0.1:${port}`);
  const app = await testApplication({
    env: {
      DATABASE_URL: await testDatabase(),
      REDIS_URL: `redis+sentinel://:data-password@${hosts}/shop?sentinelPassword=sentinel-password`,
    },
    redis: {
      sentinels: sentinels.map(({ port }) => ({ host: '127.0.0.1', port })).reverse(),
      name: 'shop',
      password: 'data-password',
      sentinelPassword: 'sentinel-password',
    },
  });
  return { app, primary, replica, sentinels };
}

test('everything works through Sentinel, even with the first sentinel frozen', async () => {
  const { app, primary, sentinels } = await underSentinel();
  process.kill(sentinels[0].pid, 'SIGSTOP');
  onTestFinished(() => void process.kill(sentinels[0].pid, 'SIGCONT'));

  await expectEverythingWorks(app, { flush: () => primary.admin.flushall() });
});

test('after the primary dies ahead of its replica, what it alone had is sent again, in order', async () => {
  const { app, primary, replica } = await underSentinel();
  app.cli('worker');
  await app.emit('orders', 1, 50);
  await expect.poll(() => replica.admin.llen('bull:orders:wait')).toBe(50);

  // With the wrong password the replica cannot catch up.
  await replica.admin.config('SET', 'masterauth', 'mistyped');
  await primary.admin.client('KILL', 'TYPE', 'replica');
  await app.emit('orders', 51, 80);
  await expect.poll(() => app.count('sent')).toBe(80);
  await primary.stop();
  await app.emit('orders', 81, 100);

  await expect.poll(() => replica.admin.llen('bull:orders:wait')).toBe(100);
  const { received } = app.consume('orders');
  await expect.poll(() => received).toEqual(numbers(1, 100));
  expect(await app.sql('SELECT messages, resent FROM outdeck.incidents')).toEqual([{ messages: 30, resent: true }]);
  expect(await app.count(`steps WHERE kind = 'attempt-failed'`)).toBe(0);
});

test('a planned failover under traffic loses nothing', async () => {
  const { app, replica, sentinels } = await underSentinel();
  app.cli('worker');
  await app.emit('orders', 1, 10);
  await expect.poll(() => replica.admin.llen('bull:orders:wait')).toBe(10);

  // The old primary takes writes until the sentinels have told everyone.
  await sentinels[0].admin.call('SENTINEL', 'FAILOVER', 'shop');
  let last = 10;
  const emitAndAsk = async () => {
    await app.emit('orders', ++last, last);
    const answers = await Promise.all(sentinels.map(({ admin }) => admin.info('sentinel')));
    return answers.every((answer) => answer.includes(`:${replica.port},`));
  };
  await expect.poll(emitAndAsk, { interval: 20 }).toBe(true);

  await expect.poll(() => replica.admin.llen('bull:orders:wait')).toBe(last);
  const { received } = app.consume('orders');
  await expect.poll(() => received).toEqual(numbers(1, last));
});
