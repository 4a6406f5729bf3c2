import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { call, isProcedure } from '@orpc/server';
import { execa } from 'execa';
import sql from 'sql-template-tag';
import { serveApi } from '@/lib/api/mounts';
import { startPostgres } from '@/lib/demo/services/postgres';
import { startRedis } from '@/lib/demo/services/redis';
import { router } from '@/lib/operations/router';
import { openWebRuntime } from '@/lib/runtime/web';
import { bundle } from '../../scripts/bundle.js';
import { scratchDirectory } from '../support/scratch';
import { buildHistory } from './history';

/** 1 is 10 million sent, of which about 1 million are unfinished, 1 million pending and 1 million stuck. */
const SCALE = Number(process.env.OUTDECK_BENCH_SCALE ?? 1);
/** A folder that keeps the databases between runs. Empty it when the schema changes. */
const KEPT = process.env.OUTDECK_BENCH_DATA;
/** Runs only the reads whose names match. */
const ONLY = new RegExp(process.env.OUTDECK_BENCH_ONLY ?? '');
const SMALL = { sent: 50_000, pending: 10_000, stuck: 40_000, unfinished: 20_000 };
const LARGE = {
  sent: 10_000_000 * SCALE,
  pending: 1_000_000 * SCALE,
  stuck: 1_000_000 * SCALE,
  unfinished: 1_100_000 * SCALE,
};

const FILTERS = [
  '',
  'state:pending',
  'state:stuck',
  'state:sent',
  'progress:waiting',
  'progress:running',
  'progress:done',
  'progress:waiting topic:order-*',
  'topic:order-*',
  'topic:refund-issued',
  'queue:legacy state:pending',
];
const LISTS = [
  ...FILTERS,
  ...[
    'state:discarded',
    'cause:overdue',
    'progress:waiting,running queue:legacy',
    'cause:blocked queue:emails',
    'tenant:tiny',
    'topic:*-issued',
    '-queue:fulfilment,analytics,emails',
  ],
  ...[
    'key:order-77',
    'chain:77',
    'chain:15000 state:stuck',
    'key:order-1*',
    '77',
    '00000000-0000-0000-0000-00000000004d',
    'state:sent after:3d before:2d',
    'group:"Unknown currency"',
  ],
  ...['topic:mail-receipt queue:analytics', 'error:currency', 'payload.orderId:77'],
];
const COMMANDS = [
  ['status'],
  ['doctor'],
  ['queues'],
  ['map'],
  ['list'],
  ['list', '-q', 'tenant:tiny'],
  ['count'],
  ['groups'],
  ['show', '77'],
  ['audit'],
];

/** What each operation is asked. One that is not named here is called once, without input. */
const inputs = {
  'messages.list': [
    ...LISTS.map((q) => ({ q })),
    { q: 'progress:waiting', order: 'oldest' },
    { q: 'state:sent', cursor: '5000' },
    { q: 'topic:order-* state:stuck', cursor: '5000' },
  ],
  'messages.count': FILTERS.map((q) => ({ q })),
  'messages.facets': FILTERS.map((q) => ({ q })),
  'messages.groups': [{}, { q: 'topic:order-*' }, { q: 'tenant:tiny' }],
  'messages.suggest': ['topic:', 'key:order-5', 'payload.', 'group:'].map((q) => ({ q })),
  'messages.export': [{ q: 'tenant:tiny' }],
  // In a short chain, in one of 10,000, and in none.
  'messages.get': [{ id: '77' }, { id: '15000' }, { id: '30000' }],
  'messages.download': [{ id: '77' }],
  'health.charts': [{ range: '1h' }, { range: '7d' }],
  'routes.resolve': [{ topic: 'order-paid' }],
};
const WHEN_OVERDUE = ['state:pending', 'state:stuck'];

function* getOperations(branch, names = []) {
  for (const [name, node] of Object.entries(branch)) {
    if (!isProcedure(node)) yield* getOperations(node, [...names, name]);
    else if (node['~orpc'].route.method === 'GET')
      yield { name: [...names, name].join('.'), path: node['~orpc'].route.path };
  }
}

/** Through the API's own handler, with a token: all that a request costs but its socket. */
function request(path, input) {
  const query = new URLSearchParams(input);
  const filled = path.replace(/\{(\w+)\}/g, (_, name) => (name === 'outbox' ? 'default' : (query.get(name) ?? '1')));
  query.delete('id');
  return async ({ runtime, token }) => {
    const response = await serveApi(
      runtime,
      new Request(`http://127.0.0.1/api/v1${filled}?${query}`, { headers: { authorization: `Bearer ${token}` } }),
    );
    const body = await response.text();
    if (!response.ok) throw Object.assign(new Error(`${filled}: ${body}`), { status: response.status });
  };
}

async function openSide(serverUrl, counts, directory) {
  const redis = await startRedis({ directory: join(directory, `redis-${counts.sent}`), settings: { save: '' } });
  const env = {
    DATABASE_URL: await buildHistory(serverUrl, counts),
    REDIS_URL: redis.url,
    OUTDECK_SECRET: 's'.repeat(40),
    OUTDECK_LOG_LEVEL: 'error',
  };
  const runtime = openWebRuntime(env);
  const context = { fleet: runtime.fleet, actor: { kind: 'cli', name: 'bench', role: 'admin' } };
  const { token } = await call(router.tokens.create, { name: `bench-${Date.now()}`, role: 'admin' }, { context });
  return {
    env,
    runtime,
    token,
    /** Sets the overdue limit so that this share of the pending messages is past it. */
    makeOverdue: (share) =>
      runtime.fleet.home.query(sql`
        UPDATE outdeck.outbox SET overdue_seconds = date_part('epoch', now() - (
          SELECT min(due_at) + (max(due_at) - min(due_at)) * ${share}::float8 FROM outdeck.ready))`),
    close: () => Promise.all([runtime.fleet.close(), redis.stop('SIGKILL')]),
  };
}

/** The median milliseconds on each side, from alternating runs after one that warms up. */
async function compare(sides, read, runs) {
  const times = sides.map(() => []);
  for (let run = 0; run <= runs; run++) {
    for (const [index, side] of sides.entries()) {
      const start = performance.now();
      await read(side);
      if (run > 0) times[index].push(performance.now() - start);
    }
  }
  const [small, large] = times.map((all) => all.toSorted((a, b) => a - b)[Math.floor(runs / 2)]);
  return { small, large };
}

async function measure(sides, cli) {
  const results = [];
  const time = async (name, read, runs = 7) => {
    if (!ONLY.test(name)) return;
    try {
      results.push({ name, ...(await compare(sides, read, runs)) });
    } catch (error) {
      // Such as a run or a demo order, of which these outboxes have none.
      if (!(error.status < 500) || name.startsWith('messages.')) throw error;
      console.error(`Not timed: ${error.message}`);
    }
  };
  const operations = [...getOperations(router)];
  await Promise.all(sides.map((side) => side.makeOverdue(-10)));
  for (const { name, path } of operations)
    for (const input of inputs[name] ?? [{}])
      await time([name, ...Object.values(input)].join(' ').trim(), request(path, input));
  for (const args of COMMANDS) {
    await time(
      `outdeck ${args.join(' ')}`,
      async ({ env }) => {
        const { stdout, stderr } = await execa(process.execPath, [cli, ...args, '--json'], { env, reject: false });
        if (!stdout) throw new Error(stderr);
      },
      3,
    );
  }

  await Promise.all(sides.map((side) => side.makeOverdue(0.5)));
  for (const { name, path } of operations.filter(({ name }) => /^messages\.(list|facets|groups)$/.test(name)))
    for (const q of WHEN_OVERDUE) await time(`${name} ${q}, half overdue`, request(path, { q }));
  return results;
}

/** Times every GET operation and the reporting commands on a small outbox and a large one, in milliseconds. */
export async function benchReads(): Promise<{ name: string; small: number; large: number }[]> {
  const directory = scratchDirectory('reads');
  const build = join(import.meta.dirname, '../../.outdeck', `bench-reads-${process.pid}`);
  await bundle(build);
  const postgres = await startPostgres({
    directory: join(KEPT ?? directory, 'postgres'),
    // These only shorten the build. Nothing that is timed writes.
    settings: {
      fsync: 'off',
      full_page_writes: 'off',
      wal_level: 'minimal',
      max_wal_senders: '0',
      max_wal_size: '8GB',
      maintenance_work_mem: '1GB',
    },
  });
  const sides = [];
  try {
    for (const counts of [SMALL, LARGE]) sides.push(await openSide(postgres.url, counts, directory));
    return await measure(sides, join(build, 'outdeck.js'));
  } finally {
    await Promise.all(sides.map((side) => side.close()));
    await postgres.stop();
    await Promise.all([directory, build].map((path) => rm(path, { recursive: true, force: true })));
  }
}

if (process.argv[1] === import.meta.filename) {
  for (const { name, small, large } of await benchReads())
    console.log(
      `${name.padEnd(62)} ${small.toFixed(1).padStart(8)} ms ${large.toFixed(1).padStart(8)} ms ${(large / small).toFixed(2).padStart(6)}×`,
    );
}
