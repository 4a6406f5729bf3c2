import { call } from '@orpc/server';
import * as bullmq6 from 'bullmq';
import { expect, onTestFinished } from 'vitest';
import type { QueueSettings } from '@/lib/domain/queue-settings';
import { drain } from '@/lib/operations/drain';
import { queues } from '@/lib/operations/queues';
import { actionRig } from '../integration/actions/rig';

/** An outbox with one queue, `q`, that may be ordered, fair or both. */
export async function lineScene({ ordered = false, onFailure = 'block', fair = false, options = {} } = {}) {
  const t = await actionRig();
  let seen: QueueSettings | undefined;
  const set = async (change) => {
    const { ordered, onFailure, fair, finishWithinSeconds } = await call(
      queues.set,
      { outbox: 'default', queue: 'q', ...change, seen },
      t.as(),
    );
    seen = { ordered, onFailure, fair, finishWithinSeconds };
  };
  await set({ ordered, onFailure, fair });
  await t.route('q', ['q'], { options: { attempts: 3, backoff: { type: 'fixed', delay: 5 }, ...options } });

  const done = [];
  const overlaps = [];
  const running = new Set();
  return {
    ...t,
    set,
    done,
    overlaps,
    doneOf: (key) => done.filter((job) => job.key === key).map(({ n }) => n),
    /** Starts a consumer that notes each completed job, and each job that starts while another of its key runs. */
    run(work = async () => {}, options = {}, { Worker } = bullmq6) {
      const connection = { host: '127.0.0.1', port: Number(new URL(t.env.REDIS_URL).port) };
      const process = async (job) => {
        const { key, tenant } = job.opts.outdeck;
        if (key && running.has(key)) overlaps.push(job.data.n);
        running.add(key);
        await work(job).finally(() => running.delete(key));
        done.push({ key, tenant, n: job.data.n });
      };
      const worker = new Worker('q', process, { connection, concurrency: 20, ...options }).on('error', () => {});
      onTestFinished(() => worker.close(true));
      return worker;
    },
    /** Does what a worker would, until the check passes. */
    until: (read) => expect.poll(() => drain(t.outbox).then(read)),
  };
}
