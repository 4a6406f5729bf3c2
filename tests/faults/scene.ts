import { expect, onTestFinished } from 'vitest';
import { Link } from '../support/link';
import { runCli, testOutbox } from '../support/outbox';

/** Text in every payload of `enqueueMany`, by which a link knows a request that adds jobs. */
export const JOBS = '{"n":';

export const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);

/** A size that FULL_SIZE=1 raises from what CI can afford to what the promise names. */
export const sized = (inCi, inFull) => (process.env.FULL_SIZE ? inFull : inCi);

export async function testLink(url) {
  const link = await Link.to(url);
  onTestFinished(() => link.close());
  return link;
}

/** A test outbox, with what fault tests need to disturb and observe it. */
export async function testScene(options = {}) {
  const scene = await testOutbox(options);
  const count = async (rows) => (await scene.sql(`SELECT count(*)::integer FROM outdeck.${rows}`))[0].count;
  const findings = async () => (await scene.json('status')).findings;
  return {
    ...scene,
    count,
    findings,
    /** Starts a worker. `output()` is what it has printed so far. */
    worker(env = {}) {
      const child = runCli(['worker'], { ...scene.env, ...env }, { all: true });
      let output = '';
      child.all.on('data', (chunk) => {
        output += chunk;
      });
      return Object.assign(child, { output: () => output });
    },
    /** The numbers in the payloads of a queue's waiting jobs, oldest first. */
    waiting: async (queue) => (await scene.jobs(queue)).map((job) => job.data.n),
    untilSent: (total, options = {}) => expect.poll(() => count('sent'), options).toBe(total),
    incidents: () => scene.sql('SELECT queue, messages, resent FROM outdeck.incidents ORDER BY id'),
    attemptsSpent: () => count(`steps WHERE kind = 'attempt-failed'`),
    /** Starts a consumer that removes finished jobs, and gives the list that fills with their numbers. */
    receive(queue) {
      const received = [];
      scene.consume(queue, async (job) => void received.push(job.data.n), { removeOnComplete: { count: 0 } });
      return received;
    },
    /** Opens a transaction on a connection of its own. */
    async begin(statement = 'BEGIN') {
      const client = await scene.pool.connect();
      onTestFinished(() => client.release(true));
      await client.query(statement);
      return client;
    },
  };
}
