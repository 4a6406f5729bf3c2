import { relative } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { shopUrls } from '@/lib/demo/environment';
import type { Script } from '@/lib/demo/lab/actor';
import { stopSignal } from '../operate';
import { wholeNumber } from '../options';
import { report } from '../output';

export const DEFAULT_FOLDER = '.outdeck/demo';
const MAX_ORDERS = 1_000_000;

function upTo(max: number): (text: string) => number {
  return (text) => {
    const value = wholeNumber(text);
    if (value >= 1 && value <= max) return value;
    throw new InvalidArgumentError(`Give a whole number from 1 to ${max}.`);
  };
}

async function demoHome() {
  const { DemoHome } = await import('@/lib/demo/home');
  return new DemoHome(DEFAULT_FOLDER);
}

function announce(folder: string, demo: { link: string | null; pid: number; alreadyRunning: boolean }): void {
  const lines = [
    '',
    demo.alreadyRunning ? `The demo is already running (process ${demo.pid}).` : 'The demo is running.',
    ...(demo.link ? ['This link signs you in, once. Start the demo again for another.', '', `  ${demo.link}`] : []),
    '',
    'To point other commands at the demo, run this in the same folder:',
    '',
    '  eval "$(npx outdeck demo env)"',
    '  npx outdeck status',
    '',
    `Its data and logs are in ${relative('.', folder)}.${demo.alreadyRunning ? '' : ' Ctrl-C stops all of it.'}`,
  ];
  console.log(lines.join('\n'));
}

async function runDemo(options: { port?: number; console: boolean; reset?: boolean }): Promise<void> {
  const signal = stopSignal();
  // Under npm, one Ctrl-C arrives twice: from the terminal, and passed on. Only a later one may cut the stop short.
  const ignore = (): void => {};
  process.on('SIGINT', ignore);
  signal.addEventListener('abort', () => setTimeout(() => process.off('SIGINT', ignore), 1_000).unref());
  const { superviseDemo } = await import('@/lib/demo/supervisor');
  const home = await demoHome();
  const fromSetting = Number(process.env.PORT);
  const isPort = Number.isInteger(fromSetting) && fromSetting > 0 && fromSetting < 65_536;
  await superviseDemo({
    home,
    signal,
    cli: process.argv[1] as string,
    port: options.console && (options.port ?? (isPort ? fromSetting : undefined)),
    reset: options.reset ?? false,
    say: (progress) => console.error(`· ${progress}`),
    onReady: (demo) => announce(home.directory, demo),
  });
}

async function printSettings(options: { json?: boolean }): Promise<void> {
  const { requireRunning } = await import('@/lib/demo/running');
  const settings = await (await requireRunning(await demoHome())).settings();
  // Set to nothing, a setting counts as absent and is not read from .env.
  const others = Object.keys(process.env).filter((name) => /^OUTDECK_\w+$/.test(name));
  report(options, { ...Object.fromEntries(others.map((name) => [name, ''])), ...settings }, (all) =>
    Object.entries(all)
      .map(([name, value]) => `export ${name}='${value}'`)
      .join('\n'),
  );
}

async function seed(options: { orders: number; databaseUrl?: string; json?: boolean }): Promise<void> {
  const signal = stopSignal();
  const { seedDatabase } = await import('@/lib/demo/seed');
  const onPlaced = (placed: number): void => {
    if (placed % 1_000 === 0) console.error(`${placed} of ${options.orders} orders`);
  };
  const result = await seedDatabase(options.databaseUrl ?? (await demoHome()), options.orders, { signal, onPlaced });
  report(options, result, ({ placed, database }) => `Placed ${placed} order${placed === 1 ? '' : 's'} in ${database}.`);
}

/** What the demo and its tests start as child processes. */
function registerParts(demo: Command): void {
  demo.command('programs', { hidden: true }).action(async () => {
    const { ensurePrograms } = await import('@/lib/demo/services/install');
    await ensurePrograms();
  });
  demo.command('shop', { hidden: true }).action(async () => {
    const stop = stopSignal();
    const { runConsumers } = await import('@/lib/demo/shop/consumers');
    await runConsumers(...shopUrls(), stop);
  });
  demo.command('act <script>', { hidden: true }).action(async (script: Script) => {
    const { act } = await import('@/lib/demo/lab/actor');
    await act(script, ...shopUrls());
  });
}

export function registerDemo(program: Command): void {
  const demo = program
    .command('demo')
    .description('run a private Postgres and Redis, the worker, the console and a demo shop')
    .option('--port <port>', "the console's port, if it is free (default: PORT, or 3000)", upTo(65_535))
    .option('--no-console', 'leave the console out')
    .option('--reset', 'delete the data of earlier runs first')
    .addHelpText('after', `\nKeeps its data in ${DEFAULT_FOLDER}. Ignores DATABASE_URL, REDIS_URL and OUTDECK_*.`)
    .action(runDemo);
  demo
    .command('env')
    .description('print the shell lines that point other commands at the running demo')
    .option('--json', 'print JSON')
    .action(printSettings);
  registerParts(demo);

  program
    .command('seed')
    .description("place demo orders, each in a real transaction, in the running demo's database")
    .option('--orders <count>', 'how many', upTo(MAX_ORDERS), 50)
    .option('--database-url <url>', "use this migrated database instead, and create the shop's tables in it")
    .option('--json', 'print JSON')
    .addHelpText('after', '\nDATABASE_URL is ignored, so that demo orders never reach production by accident.')
    .action(seed);
}
