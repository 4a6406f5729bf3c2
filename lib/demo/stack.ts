import { writeFile } from 'node:fs/promises';
import getPort, { portNumbers } from 'get-port';
import { describeError } from '@/lib/domain/errors';
import type { Fleet } from '@/lib/operations/outbox';
import { adminLinkPath } from '@/lib/operations/people/create';
import { openFleet } from '@/lib/runtime/fleet';
import { commandLine, type Launcher, type Settings } from './environment';
import type { DemoHome } from './home';
import { prepareOutbox, setUpQueues } from './outbox';
import { seedOrders, seedTrouble } from './seed';
import { ensurePrograms } from './services/install';
import { startPostgres } from './services/postgres';
import { startRedis } from './services/redis';
import { Service, type Watch } from './services/service';
import { openShop, type Shop } from './shop/database';
import { Traffic } from './traffic';

const FIRST_ORDERS = 120;
const ADMIN = 'admin@example.com';

/** Everything that a running demo is made of. */
export interface Stack {
  postgres: Service;
  redis: Service;
  worker: Service;
  /** Absent with --no-console. */
  web: Service | undefined;
  shop: Shop;
  traffic: Traffic;
  fleet: Fleet;
  /** What points a command at this demo. */
  settings: Settings;
  launcher: Launcher;
  signal: AbortSignal;
}

export interface StackOptions {
  home: DemoHome;
  cli: string;
  controlUrl: string;
  /** The console's port if it is free, or false for no console. */
  port: number | undefined | false;
  signal: AbortSignal;
  say(progress: string): void;
  /** Takes what must be undone at the end. It is undone in reverse, also after a start that failed half-way. */
  defer(undo: () => unknown): void;
}

async function watch({ home, signal, say }: StackOptions, name: string): Promise<Watch> {
  const log = home.path('logs', `${name}.log`);
  await writeFile(log, '');
  return { log, signal, onCrash: () => say(`The ${name} process ended unexpectedly. See ${log}`) };
}

async function startServers(options: StackOptions) {
  const { home, signal, say, defer } = options;
  await ensurePrograms({ say, signal });
  const identity = await home.identity();
  say('Starting Postgres');
  const postgres = await startPostgres({
    directory: home.path('postgres'),
    password: identity.postgresPassword,
    port: identity.postgresPort,
    settings: { timezone: 'UTC' },
    ...(await watch(options, 'postgres')),
  });
  defer(() => postgres.stop());
  say('Starting Redis');
  const redis = await startRedis({
    directory: home.path('redis'),
    password: identity.redisPassword,
    port: identity.redisPort,
    settings: { appendonly: 'yes' },
    ...(await watch(options, 'redis')),
  });
  defer(() => redis.stop());
  const [postgresPort, redisPort] = [postgres, redis].map(({ url }) => Number(new URL(url).port));
  await home.keep({ ...identity, postgresPort, redisPort });
  return { postgres, redis, secret: identity.webSecret };
}

async function consolePort(wanted: number | undefined, say: StackOptions['say']): Promise<number> {
  const port = await getPort({ port: [...(wanted ? [wanted] : []), ...portNumbers(3000, 3020)] });
  if (wanted && port !== wanted) say(`Port ${wanted} is taken, so the console uses ${port}`);
  return port;
}

export async function startStack(options: StackOptions): Promise<Stack> {
  const { home, cli, controlUrl, signal, say, defer } = options;
  const { postgres, redis, secret } = await startServers(options);
  const settings = {
    DATABASE_URL: postgres.url,
    REDIS_URL: redis.url,
    OUTDECK_SECRET: secret,
    OUTDECK_ENVIRONMENT: 'demo',
    OUTDECK_DEMO_CONTROL: controlUrl,
  };
  const launcher = { cli, cwd: home.directory };

  say('Migrating');
  const fleet = openFleet(settings);
  defer(() => fleet.close());
  const shop = openShop(postgres.url);
  defer(() => shop.$disconnect());
  const { isNew } = await prepareOutbox(fleet, shop);
  if (isNew) await setUpQueues(fleet);

  async function startChild(args: string[], ready: RegExp, url = '', extra = {}): Promise<Service> {
    const watching = await watch(options, args.at(-1) ?? '');
    const launch = commandLine(launcher, args, { ...settings, ...extra });
    const service = new Service(url, { ...launch, ready, stopSignal: 'SIGTERM', ...watching });
    defer(() => service.stop());
    return service.start();
  }

  say('Starting the worker and the shop');
  const worker = await startChild(['worker'], /worker started/);
  await startChild(['demo', 'shop'], /is open/);

  if (isNew) {
    say(`Placing ${FIRST_ORDERS} orders, and a few that will get stuck`);
    await seedTrouble(shop);
    await seedOrders(shop, FIRST_ORDERS, { signal });
  }

  let web: Service | undefined;
  if (options.port !== false) {
    say('Starting the console');
    const port = await consolePort(options.port, say);
    const address = { HOST: '127.0.0.1', PORT: String(port) };
    web = await startChild(['web'], /console is at/, `http://127.0.0.1:${port}`, address);
  }

  const traffic = new Traffic(shop, (error) => say(`The traffic stopped: ${describeError(error)}`));
  defer(() => traffic.stop());
  signal.throwIfAborted();
  return { postgres, redis, worker, web, shop, traffic, fleet, settings, launcher, signal };
}

/** A fresh link that signs in as the demo's admin, once. */
export async function signInLink({ web, fleet }: Stack): Promise<string | null> {
  return web ? web.url + (await adminLinkPath(fleet.home, ADMIN)) : null;
}
