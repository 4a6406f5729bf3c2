import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { confirm } from '@clack/prompts';
import { execa } from 'execa';
import which from 'which';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import { COMPLETE, locateProgram, programCache, runsAsRoot } from './programs';

const PROGRAMS = ['postgres', 'redis-server'] as const;
type Program = (typeof PROGRAMS)[number];
type Packages = Record<Program, string>;

const CONDA_PACKAGES: Packages = { postgres: 'postgresql>=15', 'redis-server': 'redis-server>=7' };
const DEBIAN = {
  name: 'apt-get',
  install: ['apt-get update', 'apt-get install -y'],
  packages: { postgres: 'postgresql', 'redis-server': 'redis-server' },
};
const MANAGERS: { name: string; install: string[]; packages: Packages }[] = [
  DEBIAN,
  { name: 'dnf', install: ['dnf install -y'], packages: { postgres: 'postgresql-server', 'redis-server': 'redis' } },
  { name: 'apk', install: ['apk add'], packages: { postgres: 'postgresql', 'redis-server': 'redis' } },
  { name: 'pacman', install: ['pacman -S --needed'], packages: { postgres: 'postgresql', 'redis-server': 'valkey' } },
  { name: 'brew', install: ['brew install'], packages: { postgres: 'postgresql@17', 'redis-server': 'redis' } },
];

export interface InstallOptions {
  say?: (progress: string) => void;
  signal?: AbortSignal;
}

async function missingPrograms(): Promise<Program[]> {
  const found = await Promise.all(PROGRAMS.map(locateProgram));
  return PROGRAMS.filter((_, index) => !found[index]);
}

async function firstOnPath(names: string[]): Promise<string | undefined> {
  const found = await Promise.all(names.map((name) => which(name, { nothrow: true })));
  return names.find((_, index) => found[index]);
}

async function fetchFromCondaForge(conda: string, program: Program, signal?: AbortSignal): Promise<void> {
  const prefix = join(programCache(), program);
  await mkdir(programCache(), { recursive: true });
  await rm(prefix, { recursive: true, force: true });
  const args = ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge'];
  await execa(conda, [...args, CONDA_PACKAGES[program]], { stdin: 'ignore', cancelSignal: signal });
  await writeFile(join(prefix, COMPLETE), '');
}

async function offerSystemPackages(missing: Program[], signal?: AbortSignal): Promise<void> {
  const name = await firstOnPath(MANAGERS.map((manager) => manager.name));
  const manager = MANAGERS.find((candidate) => candidate.name === name) ?? DEBIAN;
  const sudo = runsAsRoot || manager.name === 'brew' ? '' : 'sudo ';
  const steps = manager.install.map((step) => sudo + step).join(' && ');
  const command = `${steps} ${missing.map((program) => manager.packages[program]).join(' ')}`;
  const problem = `Outdeck needs ${missing.join(' and ')}, which this machine lacks.`;

  if (name && process.stdin.isTTY) {
    const answer = await confirm({ message: `${problem} Run \`${command}\`?`, output: process.stderr, signal });
    if (answer === true) await execa(command, { shell: true, stdio: 'inherit', reject: false, cancelSignal: signal });
    if ((await missingPrograms()).length === 0) return;
  }
  const where = name ? '' : ' on Debian or Ubuntu';
  throw new OutdeckError('SETUP_FAILED', `${problem} Run this${where}, then start again:\n\n  ${command}\n`);
}

/** Makes sure that Postgres and Redis can be run: the machine's own, else conda-forge's, else the system's packages. */
export async function ensurePrograms({ say = console.error, signal }: InstallOptions = {}): Promise<void> {
  const conda = await firstOnPath(['micromamba', 'mamba', 'conda']);
  if (conda) {
    for (const program of await missingPrograms()) {
      say(`Fetching ${program} from conda-forge into ${programCache()}. This happens once.`);
      await fetchFromCondaForge(conda, program, signal).catch((error: unknown) => {
        signal?.throwIfAborted();
        say(`${conda} could not fetch it: ${describeError(error).slice(-1_000)}`);
      });
    }
  }
  const missing = await missingPrograms();
  if (missing.length > 0) await offerSystemPackages(missing, signal);
}
