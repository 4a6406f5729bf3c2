import { Redis } from 'ioredis';
import type { Intervention } from '@/lib/domain/demo';
import { OutdeckError } from '@/lib/domain/errors';
import { sendPoison, sendUnroutable } from './seed';
import type { Service } from './services/service';
import type { Stack } from './stack';

function expectRunning(service: Service, name: string, expected: boolean): void {
  if ((service.pid !== undefined) !== expected)
    throw new OutdeckError('CONFLICT', `${name} is ${expected ? 'not' : 'already'} running. Nothing was changed.`);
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
  async 'flush-redis'({ redis }) {
    expectRunning(redis, 'Redis', true);
    const client = new Redis(redis.url, { retryStrategy: null }).on('error', () => {});
    await client.flushdb().finally(() => client.disconnect());
    return 'Flushed Redis. The worker notices, and sends again what had not finished.';
  },
  'send-poison': async ({ shop }) => `Order ${await sendPoison(shop)} sent an event that its consumers cannot read.`,
  'send-unroutable': async ({ shop }) => `Order ${await sendUnroutable(shop)} sent two events that have no queue.`,
};

/** Breaks or mends a part of the demo, and says what was done. */
export function intervene(demo: Stack, action: Intervention): Promise<string> {
  return actions[action](demo);
}
