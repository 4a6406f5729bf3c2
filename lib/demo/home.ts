import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { link, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { describeError, OutdeckError } from '@/lib/domain/errors';

/** What a demo keeps from one start to the next. */
export interface Identity {
  postgresPassword: string;
  redisPassword: string;
  webSecret: string;
  postgresPort?: number;
  redisPort?: number;
}

/** The supervisor that holds the folder. */
export interface Claim {
  pid: number;
  controlUrl: string;
}

export function newSecret(): string {
  return randomBytes(24).toString('hex');
}

/** The demo's folder. Only its owner can enter it, and git ignores it. */
export class DemoHome {
  readonly directory: string;

  constructor(directory: string) {
    this.directory = resolve(directory);
  }

  path(...names: string[]): string {
    return join(this.directory, ...names);
  }

  async prepare(): Promise<void> {
    try {
      await mkdir(this.directory, { recursive: true, mode: 0o700 });
      await mkdir(this.path('logs'), { recursive: true, mode: 0o700 });
      await writeFile(this.path('.gitignore'), '*\n');
    } catch (error) {
      throw new OutdeckError(
        'SETUP_FAILED',
        `Cannot write to ${this.directory}: ${describeError(error)}. Run the demo as the user who owns that folder, or from another one.`,
      );
    }
  }

  async identity(): Promise<Identity> {
    const kept = await this.read<Identity>('identity.json');
    if (kept) return kept;
    if (existsSync(this.path('postgres'))) {
      const problem = `The passwords of the demo in ${this.directory} are gone.`;
      throw new OutdeckError('SETUP_FAILED', `${problem} Start it afresh with "outdeck demo --reset".`);
    }
    const made = { postgresPassword: newSecret(), redisPassword: newSecret(), webSecret: newSecret() };
    await this.keep(made);
    return made;
  }

  async keep(identity: Identity): Promise<void> {
    await rename(await this.draft(identity), this.path('identity.json'));
  }

  async deleteData(): Promise<void> {
    for (const name of ['postgres', 'redis', 'identity.json'])
      await rm(this.path(name), { recursive: true, force: true });
  }

  claimant(): Promise<Claim | undefined> {
    return this.read<Claim>('running.json');
  }

  /** Gives false where the folder is claimed already. A hard link makes the file appear whole, and only once. */
  async claim(claim: Claim): Promise<boolean> {
    const draft = await this.draft(claim);
    try {
      await link(draft, this.path('running.json'));
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
      throw error;
    } finally {
      await rm(draft);
    }
  }

  async release({ controlUrl }: Claim): Promise<void> {
    if ((await this.claimant())?.controlUrl === controlUrl) await rm(this.path('running.json'), { force: true });
  }

  private async draft(content: object): Promise<string> {
    const path = this.path(`draft-${process.pid}.json`);
    await writeFile(path, JSON.stringify(content), { mode: 0o600, flush: true });
    return path;
  }

  private async read<Content>(name: string): Promise<Content | undefined> {
    try {
      return JSON.parse(await readFile(this.path(name), 'utf8'));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw new OutdeckError(
        'SETUP_FAILED',
        `Cannot read ${this.path(name)}: ${describeError(error)}. Run the demo as its owner, or delete the folder to start afresh.`,
      );
    }
  }
}
