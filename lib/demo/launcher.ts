import type { SpawnOptions } from 'node:child_process';
import { childEnvironment, type Settings } from './environment';

/** How to run the command line again, as a child process. */
export interface Launcher {
  /** The command line's entry file. */
  cli: string;
  /** A folder with no .env and no config file. */
  cwd: string;
}

export function commandLine(
  { cli, cwd }: Launcher,
  args: string[],
  settings: Settings,
): { command: string; args: string[]; spawn: Pick<SpawnOptions, 'env'> & { cwd: string } } {
  return { command: process.execPath, args: [cli, ...args], spawn: { cwd, env: childEnvironment(settings) } };
}
