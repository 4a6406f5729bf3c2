import { existsSync } from 'node:fs';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { glob } from 'tinyglobby';
import which from 'which';
import { COMPLETE, findProgram, programCache } from '@/lib/demo/services/programs';

async function cached(name, fetch) {
  const folder = join(programCache(), 'deployments', name);
  if (existsSync(join(folder, COMPLETE))) return folder;
  console.log(`Fetching ${name} into ${folder}`);
  await rm(folder, { recursive: true, force: true });
  await fetch(folder);
  await writeFile(join(folder, COMPLETE), '');
  return folder;
}

async function fromCondaForge(name, specification, program) {
  const folder = await cached(name, async (prefix) => {
    const found = await Promise.all(['micromamba', 'mamba', 'conda'].map((conda) => which(conda, { nothrow: true })));
    const conda = found.find(Boolean);
    if (!conda) throw new Error(`${name} comes from conda-forge. Install micromamba, then run this again.`);
    await execa(conda, ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', specification]);
  });
  return join(folder, 'bin', program);
}

/** conda-forge has no PgBouncer. Debian's is unpacked, since installing it needs root and starts a service. */
async function pgbouncer() {
  const installed = await which('pgbouncer', { nothrow: true });
  if (installed) return { command: installed, env: {} };
  if (!(await which('apt-get', { nothrow: true }))) throw new Error('Put pgbouncer on the PATH, then run this again.');
  const folder = await cached('pgbouncer', async (cwd) => {
    await mkdir(cwd, { recursive: true });
    const { stdout: needs } = await execa('apt-cache', ['depends', 'pgbouncer']);
    await execa('apt-get', ['download', 'pgbouncer', ...needs.match(/\blib(c-ares|cares|event)\S*/g)], { cwd });
    for (const file of await readdir(cwd)) await execa('dpkg', ['--extract', file, '.'], { cwd });
  });
  const libraries = await glob('usr/lib/*-linux-*', { cwd: folder, absolute: true, onlyDirectories: true });
  return { command: join(folder, 'usr/sbin/pgbouncer'), env: { LD_LIBRARY_PATH: libraries.join(':') } };
}

export default async function install(project) {
  const programs = {
    postgres18: await fromCondaForge('postgres-18', 'postgresql=18', 'postgres'),
    redis8: await fromCondaForge('redis-8', 'redis-server=8', 'redis-server'),
    valkey: await fromCondaForge('valkey', 'valkey-server', 'valkey-server'),
    postgres: await findProgram('postgres'),
    redis: await fromCondaForge('redis-7', 'redis-server=7', 'redis-server'),
  };
  const pooler = await pgbouncer();
  for (const command of [...Object.values(programs), pooler.command]) {
    const { stdout } = await execa(command, ['--version'], { env: pooler.env });
    console.log(stdout.split(/\n| sha=/)[0]);
  }
  project.provide('programs', { ...programs, pgbouncer: pooler });
}
