// What the fault run does differently with `--ordered`.
import { join } from 'node:path';
import { installInbox } from 'outdeck-sdk';
import pg from 'pg';
import { check, checkRuns } from '../checker';
import { ConsumerProcesses } from './consumer-processes';
import { connectionTo } from './consumers';
import { QUEUES, TOPICS } from './producers';

const FAIR_QUEUE = 'parcels';

/** Gives every job three quick attempts. With `isOrdered` false, the checker must find jobs out of order. */
export async function setUpQueues(outdeck: (...args: string[]) => Promise<unknown>, isOrdered = true): Promise<void> {
  const options = JSON.stringify({ attempts: 3, backoff: { type: 'fixed', delay: 5 } });
  await Promise.all([
    ...Object.entries(TOPICS).map(([topic, queues]) => outdeck('route', 'set', topic, ...queues, '--options', options)),
    ...(isOrdered ? QUEUES : []).map((queue) =>
      outdeck('queue', 'set', queue, '--ordered', ...(queue === FAIR_QUEUE ? ['--fair'] : [])),
    ),
  ]);
}

/** Where Redis loses data jobs run again, so their effects are judged: rows written through the inbox. */
export async function startOrderedConsumers({ directory, redisServer, databases }, { events, loss }) {
  const inboxUrl = loss ? databases[0].url : undefined;
  if (loss) {
    const pool = new pg.Pool({ connectionString: inboxUrl });
    await installInbox(pool);
    await pool.query('CREATE TABLE effects (place bigserial, queue text, n integer, id text, name text)');
    await pool.end();
  }
  const { host, port } = connectionTo(redisServer.url);
  return new ConsumerProcesses({
    queues: QUEUES,
    journal: join(directory, 'journal'),
    redis: { host, port },
    inboxUrl,
    declineOneIn: Math.max(400, events / 200),
  });
}

export async function judgeEffects({ databases }, producers, shown) {
  const received = Object.fromEntries(QUEUES.map((queue) => [queue, []]));
  for (const effect of await databases[0].sql('SELECT * FROM effects ORDER BY place'))
    received[effect.queue].push(effect);
  return check({ ...producers, received, shown });
}

/** A killed consumer's job runs again, so a repeat is only counted. It must still come before its key's next job. */
export function judgeRuns(consumers: ConsumerProcesses, producers, shown = undefined) {
  consumers.count();
  const { duplicated, examples, ...verdict } = check({ ...producers, received: consumers.received, shown });
  const runs = checkRuns({ ...producers, runs: consumers.runs });
  const others = examples.filter(({ kind }) => kind !== 'duplicated' && kind !== 'outOfOrder');
  return { ...verdict, ...runs, repeated: duplicated, examples: [...others, ...runs.examples] };
}
