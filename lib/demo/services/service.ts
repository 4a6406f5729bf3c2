import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { OutdeckError } from '@/lib/domain/errors';

export interface Launch {
  command: string;
  args: string[];
  /** Output that says it accepts connections. */
  ready: RegExp;
  stopSignal: NodeJS.Signals;
  spawn?: SpawnOptions;
}

/** A child process that can be stopped and started again at the same address. */
export class Service {
  private child?: ChildProcess;

  constructor(
    readonly url: string,
    private readonly launch: Launch,
  ) {}

  get pid(): number | undefined {
    return this.child?.pid;
  }

  async start(): Promise<this> {
    if (this.child) return this;
    const { command, args, ready } = this.launch;
    const child = spawn(command, args, { ...this.launch.spawn, stdio: ['ignore', 'pipe', 'pipe'] });
    this.child = child;
    let output = '';
    await new Promise<void>((resolve, reject) => {
      const read = (chunk: Buffer): void => {
        output = (output + chunk).slice(-4_000);
        if (ready.test(output)) resolve();
      };
      child.stdout?.on('data', read);
      child.stderr?.on('data', read);
      child.once('error', reject);
      child.once('close', () => {
        this.child = undefined;
        reject(new OutdeckError('SETUP_FAILED', `${command} did not start:\n${output}`));
      });
    });
    return this;
  }

  async stop(signal: NodeJS.Signals = this.launch.stopSignal): Promise<void> {
    if (!this.child) return;
    const closed = once(this.child, 'close');
    this.child.kill(signal);
    await closed;
  }
}
