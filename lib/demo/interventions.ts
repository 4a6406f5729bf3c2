import { Redis } from 'ioredis';
import { type Intervention, shopQueues } from '@/lib/domain/demo';
import { OutdeckError } from '@/lib/domain/errors';
import { plural } from '@/lib/domain/format';
import { holdKey, MAILING, sendMailing, sendPoison, sendUnroutable } from './seed';
import type { Service } from './services/service';
import type { Stack } from './stack';

function expectRunning(service: Service, name: string, expected: boolean): void {
  if ((service.pid !== undefined) !== expected)
    throw new OutdeckError('CONFLICT', `${name} is ${expected ? 'not' : 'already'} running. Nothing was changed.`);
}

/** Empties Redis, and gives the number of the shop's jobs that were unfinished at that instant. */
async function flush(url: string): Promise<number> {
  const client = new Redis(url, { retryStrategy: null }).on('error', () => {});
  const counting = client.multi();
  for (const queue of shopQueues) {
    for (const list of ['wait', 'paused', 'active']) counting.llen(`bull:${queue}:${list}`);
    for (const set of ['delayed', 'prioritized', 'waiting-children']) counting.zcard(`bull:${queue}:${set}`);
  }
  const replies = await counting
    .flushdb()
    .exec()
    .finally(() => client.disconnect());
  return (replies ?? []).slice(0, -1).reduce((total, [, count]) => total + Number(count), 0);
}

const actions: Record<Intervention, (demo: Stack) => Promise<string>> = {
  async 'kill-worker'({ worker }) {
    expectRunning(worker, 'The worker', true);
    const { pid } = worker;
    await worker.stop('SIGKILL');
    return `Killed the worker (process ${pid}) with SIGKILL. New events wait in the outbox.`;
  },
  async 'start-worker'({ worker }) {
    expectRunning(worker, 'The worker', false);
    await worker.start();
    return `Started the worker (process ${worker.pid}).`;
  },
  async 'stop-redis'({ redis }) {
    expectRunning(redis, 'Redis', true);
    await redis.stop();
    return 'Stopped Redis. Orders still commit, and their events wait in the outbox.';
  },
  async 'start-redis'({ redis }) {
    expectRunning(redis, 'Redis', false);
    await redis.start();
    return 'Started Redis. The backlog drains by itself.';
  },
  async 'flush-redis'({ redis, worker }) {
    expectRunning(redis, 'Redis', true);
    const lost = await flush(redis.url);
    if (lost === 0)
      return 'Flushed Redis. No job was unfinished, so none was lost. To lose some, make a consumer fail, place an order and flush at once.';
    const when = worker.pid === undefined ? 'Start the worker, and it sends' : 'The worker notices, and sends';
    return `Flushed Redis, which held ${plural(lost, 'unfinished job')}. ${when} ${lost === 1 ? 'it' : 'them'} again.`;
  },
  'send-poison': async ({ shop }) => `Order ${await sendPoison(shop)} sent an event that its consumers cannot read.`,
  'send-unroutable': async ({ shop }) => `Order ${await sendUnroutable(shop)} sent two events that have no queue.`,
  'hold-key': async ({ shop }) =>
    `Order ${await holdKey(shop)} was placed and cancelled. Its first e-mail will fail, and hold its key on the queue email.`,
  async 'flood-tenant'({ shop }) {
    await sendMailing(shop);
    return `Tenant ${MAILING.tenant} put ${plural(MAILING.size, 'newsletter')} on the queue email. Place an order, and see how long its e-mail takes.`;
  },
};

/** Breaks or fixes a part of the demo, and says what was done. */
export function intervene(demo: Stack, action: Intervention): Promise<string> {
  return actions[action](demo);
}
