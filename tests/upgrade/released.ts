import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { execa, type ResultPromise } from 'execa';
import type * as Sdk from 'outdeck-sdk';
import { startPostgres } from '@/lib/demo/services/postgres';
import { programCache } from '@/lib/demo/services/programs';
import { startRedis } from '@/lib/demo/services/redis';
import { scratchDirectory } from '../support/scratch';

/** Version 0.1.0. */
const RELEASED_COMMIT = '6ed7acd';
export const root = join(import.meta.dirname, '../..');

/** The given built checkout of the release, or one that is built from git history and kept for the next time. */
export async function releasedCheckout(given?: string): Promise<string> {
  if (given) return resolve(given);
  const folder = join(programCache(), `released-${RELEASED_COMMIT}`);
  if (existsSync(join(folder, 'built'))) return folder;
  console.log(`Building ${RELEASED_COMMIT} in ${folder}`);
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  await execa({ cwd: root, buffer: false })`git archive ${RELEASED_COMMIT}`.pipe({ cwd: folder })`tar -x`;
  await execa({ cwd: folder, stdio: 'inherit' })`npm ci --include=dev --no-audit --no-fund`;
  await writeFile(join(folder, 'built'), '');
  return folder;
}

export function sdkOf(checkout: string): Promise<typeof Sdk> {
  return import(pathToFileURL(join(checkout, 'lib/sdk/dist/esm/index.js')).href);
}

export type CommandLine = (args: string[], options?: { env?: Record<string, string>; input?: string }) => ResultPromise;

/** Runs the command line that was bundled into `dist`, with only the given settings. */
export function commandLine(dist: string, settings: Record<string, string>, cwd = tmpdir()): CommandLine {
  const { PATH, HOME, XDG_CACHE_HOME } = process.env;
  return (args, { env, input } = {}) =>
    execa(process.execPath, [join(dist, 'outdeck.js'), ...args], {
      env: { PATH, HOME, XDG_CACHE_HOME, ...settings, ...env },
      extendEnv: false,
      all: true,
      cwd,
      input,
    });
}

/** Starts a command that runs until it is stopped. `stop` gives its exit code. */
export function background(run: CommandLine, args: string[], env: Record<string, string> = {}) {
  const child = run(args, { env });
  const ended = child.catch((error: { exitCode?: number }) => error);
  let output = '';
  child.all?.on('data', (chunk: Buffer) => {
    output += chunk;
  });
  return {
    output: (): string => output,
    async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | undefined> {
      child.kill(signal);
      return (await ended).exitCode;
    },
  };
}

/** Gives whether `check` came true in time. */
export async function cameTrue(check: () => unknown, seconds = 60): Promise<boolean> {
  const deadline = Date.now() + seconds * 1000;
  while (!(await check())) {
    if (Date.now() > deadline) return false;
    await sleep(100);
  }
  return true;
}

export async function until(check: () => unknown, seconds = 60): Promise<void> {
  if (!(await cameTrue(check, seconds))) throw new Error(`Not true after ${seconds} s: ${check}`);
}

/** Runs `work` with a Postgres and a Redis of its own. */
export async function withServers<Result>(
  work: (settings: { DATABASE_URL: string; REDIS_URL: string }) => Promise<Result>,
): Promise<Result> {
  const directory = scratchDirectory('upgrade');
  const postgres = await startPostgres({
    directory: join(directory, 'postgres'),
    settings: { timezone: 'UTC', max_wal_size: '4GB' },
  });
  const redis = await startRedis({ directory: join(directory, 'redis'), settings: { save: '' } });
  try {
    return await work({ DATABASE_URL: postgres.url, REDIS_URL: redis.url });
  } finally {
    await Promise.all([postgres.stop('SIGQUIT'), redis.stop('SIGKILL')]);
    await rm(directory, { recursive: true, force: true });
  }
}
