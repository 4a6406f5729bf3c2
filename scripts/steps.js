// These scripts run before anything is installed, so they use Node alone.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, relative } from 'node:path';
import { text } from 'node:stream/consumers';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const root = join(import.meta.dirname, '..');
export const programsDirectory = join(root, '.outdeck', 'bin');

Object.assign(process.env, {
  NEXT_TELEMETRY_DISABLED: '1',
  CHECKPOINT_DISABLE: '1',
  PRISMA_HIDE_UPDATE_MESSAGE: '1',
  PATH: [join(root, 'node_modules', '.bin'), process.env.PATH, programsDirectory].join(delimiter),
});

/** Runs a command in the checkout, and ends this process if it fails. A quiet step shows its output only then. */
export async function step(title, command, { quiet = false } = {}) {
  console.error(`▸ ${title}`);
  // Standard output stays clean for `npm pack`, which prints the tarball's name there.
  const child = spawn(command, { cwd: root, shell: true, stdio: quiet ? 'pipe' : 'inherit', detached: quiet });
  const output = Promise.all(quiet ? [text(child.stdout), text(child.stderr)] : []);
  // After Ctrl-C, npm would go on installing for a while, under the next start. A quiet step is simply done again.
  const stop = (signal) => (quiet ? process.kill(-child.pid, 'SIGKILL') : child.kill(signal));
  for (const signal of STOP_SIGNALS) process.once(signal, stop);
  const [status] = await once(child, 'exit');
  for (const signal of STOP_SIGNALS) process.off(signal, stop);
  if (status === 0) return;
  if (status !== null) console.error(`${(await output).join('')}\nFailed: ${command}`);
  process.exit(status ?? 130);
}

function* filesUnder(path) {
  if (!existsSync(path) || /^(generated|dist|node_modules)$/.test(path.split(/[\\/]/).at(-1))) return;
  if (statSync(path).isFile()) yield path;
  else for (const name of readdirSync(path).sort()) yield* filesUnder(join(path, name));
}

function isRunning(pid) {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Two installs or builds in one folder break each other. */
async function alone(work) {
  const file = join(root, '.outdeck', 'setup.pid');
  const pid = existsSync(file) ? Number(readFileSync(file, 'utf8')) : 0;
  if (pid !== process.pid && isRunning(pid)) {
    console.error(
      `Process ${pid} is still installing or building in this folder. Run this again when it has finished.`,
    );
    process.exit(1);
  }
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, String(process.pid));
  await work();
  rmSync(file);
}

/** Does `work` unless the stamps, which it must leave room for, say that it was done for these very inputs. */
async function whenChanged(inputs, stamps, work) {
  const hash = createHash('sha256');
  for (const file of inputs.flatMap((input) => [...filesUnder(join(root, input))])) {
    hash.update(relative(root, file)).update(readFileSync(file));
  }
  const digest = hash.digest('hex');
  const paths = stamps.map((stamp) => join(root, stamp));
  if (paths.every((path) => existsSync(path) && readFileSync(path, 'utf8') === digest)) return;
  await alone(work);
  for (const path of paths) writeFileSync(path, digest);
}

export async function install() {
  const [major, minor] = process.versions.node.split('.').map(Number);
  if (major * 1000 + minor < 20_019) {
    console.error(`Outdeck needs Node.js 20.19 or later, and this is ${process.versions.node}.`);
    process.exit(1);
  }
  await whenChanged(['package-lock.json'], ['node_modules/.outdeck-stamp'], () =>
    step('Installing packages (about a minute, once)', 'npm ci --include=dev --ignore-scripts --no-audit --no-fund', {
      quiet: true,
    }),
  );
}

export async function build() {
  const sources = ['app', 'components', 'lib', 'worker', 'prisma', 'proxy.ts', 'instrumentation-client.ts'];
  const settings = [
    'package.json',
    'package-lock.json',
    'next.config.js',
    'postcss.config.js',
    'scripts/bundle.js',
    'scripts/bundle-relay.js',
  ];
  await whenChanged([...sources, ...settings], ['dist/.stamp', '.next/.stamp'], async () => {
    await step(
      'Generating the Prisma clients',
      'prisma generate && prisma generate --config lib/demo/shop/prisma.config.ts',
      { quiet: true },
    );
    await step(
      'Building the command line, the SDK and the relay',
      'node scripts/bundle.js && npm run build --workspaces',
      {
        quiet: true,
      },
    );
    await step('Building the console (about a minute, once)', 'next build', { quiet: true });
  });
}
