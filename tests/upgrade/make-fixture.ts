// Drives the release through its command line, API and SDK, and saves what it stored for tests/integration/upgrade.test.ts.
// Usage: npx tsx tests/upgrade/make-fixture.ts [built checkout of the release]. It needs pg_dump.
// Every payload is {"name": "<topic>-<n>"}, by which the test knows the event.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Job, Queue, UnrecoverableError, Worker } from 'bullmq';
import { execa } from 'execa';
import getPort from 'get-port';
import { Redis } from 'ioredis';
import pg from 'pg';
import { Link } from '../support/link';
import { redisCommands, writeFixture } from './fixture';
import { background, commandLine, releasedCheckout, sdkOf, until, withServers } from './released';

const checkout = await releasedCheckout(process.argv[2]);
const sdk = await sdkOf(checkout);
const OUTBOX = '/outboxes/default';
const LOCK = 'fixture';

await withServers(async (settings) => {
  const OUTDECK_SECRET = randomBytes(16).toString('hex');
  const password = 'correct horse battery';
  const run = commandLine(join(checkout, 'dist'), { ...settings, OUTDECK_SECRET });
  const outdeck = async (line: string) => JSON.parse(String((await run([...line.split(' '), '--json'])).stdout));
  const pool = new pg.Pool({ connectionString: settings.DATABASE_URL });
  const redis = new Redis(settings.REDIS_URL, { maxRetriesPerRequest: null });

  async function emit(topic: string, numbers: number[], more: object = {}): Promise<string[]> {
    const client = await pool.connect();
    await client.query('BEGIN');
    const events = numbers.map((n) => ({ topic, payload: { name: `${topic}-${n}` }, key: topic, ...more }));
    const ids = await sdk.emitMany(client, events);
    await client.query('COMMIT');
    client.release();
    return ids;
  }

  /** Makes a queue's next jobs active one after the other, and hands each to its step. */
  async function consume(queue: string, steps: ((job: Job) => unknown)[]): Promise<void> {
    const worker = new Worker(queue, null, { connection: { url: settings.REDIS_URL } });
    for (const step of steps) await step(await worker.getNextJob(LOCK));
    await worker.close(true);
  }
  const complete = (job: Job) => job.moveToCompleted(null, LOCK, false);
  const completeAndRemove = (job: Job) => complete(job).then(() => job.remove());

  async function insertRows(n: number): Promise<void> {
    await pool.query(`
      INSERT INTO "Outbox" (topic, message) VALUES ('marked', '{"name": "marked-${n}"}');
      INSERT INTO outboxevent VALUES (gen_random_uuid(), 'captured', 'a', 'made', '{"name": "captured-${n}"}')`);
  }

  // Settings and people
  await outdeck('migrate');
  await run(['user', 'create', 'admin@example.com', '--role', 'admin', '--password-stdin'], { input: password });
  await run(['user', 'create', 'viewer@example.com', '--role', 'viewer']);
  const { token } = await outdeck('token create --name script --role admin');
  await outdeck('route set order-* emails analytics --options {"attempts":5}');
  await outdeck('route set urgent urgent --options {"priority":3}');
  await outdeck('route set large large --max-bytes 30');
  await outdeck('retention set 30d');
  await outdeck('retention set 90d --topic order-*');
  await outdeck('config --overdue-after 2s');
  await pool.query(`
    CREATE TABLE "Outbox" (id serial PRIMARY KEY, topic text, message jsonb, "createdAt" timestamp(3) DEFAULT now(), "sentAt" timestamp(3));
    CREATE TABLE outboxevent (id uuid PRIMARY KEY, aggregatetype text, aggregateid text, type text, payload jsonb)`);
  await outdeck('attach Outbox --yes');
  await outdeck('attach outboxevent --from now --yes');
  await sdk.installInbox(pool);

  const PORT = String(await getPort());
  const origin = `http://127.0.0.1:${PORT}`;
  const web = background(run, ['web'], { PORT });
  await until(() => web.output().includes('console is at'));
  const body = JSON.stringify({ email: 'admin@example.com', password });
  const signedIn = await fetch(`${origin}/api/auth/password`, { method: 'POST', body });
  const cookie = signedIn.headers
    .getSetCookie()
    .map((header) => header.split(';')[0])
    .join('; ');
  const get = async (path: string) =>
    (await fetch(`${origin}/api/v1${path}`, { headers: { authorization: `Bearer ${token}` } })).json();
  const count = async (query: string): Promise<number> =>
    (await get(`${OUTBOX}/messages?q=${encodeURIComponent(query)}`)).items.length;

  // Sent messages, with a job in each of BullMQ's states
  await emit('order-paid', [1], { tenant: 'mugshop', headers: { source: 'till' }, idempotencyKey: 'once' });
  await emit('jobs', [1, 2, 3, 4, 5, 6]);
  await emit('urgent', [1]);
  await emit('history', [1, 2, 3, 4]);
  await emit('inbox', [1]);
  await emit('large', [1], { payload: { name: 'large-1', padding: 'x'.repeat(30) } });
  await emit('large', [2]);
  await emit('scheduled', [1], { sendAt: new Date(Date.now() + 86_400_000) });
  await insertRows(1);
  await outdeck('drain');
  await consume('jobs', [
    complete,
    completeAndRemove,
    (job) => job.moveToFailed(new UnrecoverableError('No such customer'), LOCK, false),
    (job) => job.moveToDelayed(Date.now() + 3_600_000, LOCK),
    () => 'stays active',
  ]);
  await consume('history', Array(4).fill(complete));
  await consume('inbox', [
    (job) =>
      sdk
        .withInbox({ db: pool }, async () => {})(job)
        .then(() => complete(job)),
  ]);
  await new Queue('analytics', { connection: redis }).pause();

  // Paused and limited queues, and runs
  await emit('paused', [1, 2]);
  await emit('paused', [3], { key: 'unwanted' });
  await outdeck('pause paused --reason maintenance');
  await emit('limited', [1, 2, 3, 4]);
  await outdeck('limit limited 2');
  const purge = await outdeck('purge --query key:unwanted --reason mistake --yes');
  const worker = background(run, ['worker']);
  await until(async () => (await count('cause:consumer')) === 1);
  await until(async () => (await get(`${OUTBOX}/messages?q=topic:history`)).items[0].outcome);
  await run('replay --query topic:history --canary 1 --yes'.split(' ')).catch(
    () => 'A run that has not finished may exit with 1.',
  );
  const paused = (await outdeck('run list')).items.find(({ status }: { status: string }) => status === 'canary');
  await outdeck(`run pause ${paused.id}`);
  await until(async () => (await count('topic:history state:sent')) === 5);
  await worker.stop();
  await outdeck('route set large large --max-bytes 0');
  const preview = await outdeck('retry --query topic:large --dry-run');

  // A message that waits for its next attempt, because something else had its job's key
  const [refused] = await emit('retrying', [1]);
  await redis.set(`bull:retrying:${refused}-1`, 'in the way');
  await outdeck('drain');
  await outdeck('pause retrying');
  await redis.del(`bull:retrying:${refused}-1`);

  // A batch that Redis added and a killed worker never marked. BullMQ has forgotten its first job, so would take it twice.
  const link = await Link.to(settings.REDIS_URL);
  const added = link.catch('"unmarked-1"', 'reply');
  await emit('unmarked', [1, 2]);
  const doomed = background(run, ['worker'], { REDIS_URL: link.url });
  await added;
  await doomed.stop('SIGKILL');
  link.close();
  await consume('unmarked', [completeAndRemove]);

  // What no worker has seen
  await outdeck('resume retrying');
  await emit('overdue', [1, 2]);
  await insertRows(2);
  // Until back-pressure has lapsed and all that is due is overdue, so that no state changes by itself any more.
  await sleep(20_000);

  const answers: Record<string, unknown> = {};
  const paths = [
    'messages?limit=100',
    'status',
    'queues',
    'runs',
    'routes',
    'retention',
    'settings',
    'attachments',
    'audit',
  ];
  for (const path of [...paths.map((name) => `${OUTBOX}/${name}`), '/people', '/tokens'])
    answers[path] = await get(path);
  await web.stop();

  const dump = await execa`pg_dump --no-owner --rows-per-insert=100 ${settings.DATABASE_URL}`;
  await writeFixture({
    madeAt: Date.now(),
    // Lines that begin with a backslash are for psql.
    postgres: dump.stdout.replace(/^\\.*$/gm, ''),
    redis: await redisCommands(redis),
    secrets: { OUTDECK_SECRET, password, cookie, token },
    runs: { paused: paused.id, preview: preview.id, purge: purge.id },
    answers,
  });
  redis.disconnect();
  await pool.end();
});
