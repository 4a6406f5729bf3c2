import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import { OutdeckError } from '@/lib/domain/errors';

/**
 * Signals `child` when this process dies, even by SIGKILL, which no handler could see.
 * A shell waits on a pipe from this process, and sends the signal when the pipe closes.
 */
export function tether(child: Pick<ChildProcess, 'pid' | 'once'>, signal: NodeJS.Signals): void {
  if (child.pid === undefined) return;
  const script = 'read released || { kill -s "$0" "$1"; kill -s CONT "$1"; }';
  const watcher = spawn('/bin/sh', ['-c', script, signal.slice(3), String(child.pid)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.stdin.on('error', () => {});
  child.once('exit', () => watcher.stdin.end('\n'));
}

const STOP_DEADLINE_MS = 20_000;

export interface Launch {
  command: string;
  args: string[];
  /** Output that says it accepts connections. */
  ready: RegExp;
  stopSignal: NodeJS.Signals;
  spawn?: SpawnOptions;
  /** A folder that the process gets as its open file 3. */
  inherit?: string | undefined;
  /** A file that its output is appended to. */
  log?: string | undefined;
  /** Gives up a start that is under way. */
  signal?: AbortSignal | undefined;
  /** Called when it ends after it had started, without having been stopped. */
  onCrash?: (() => void) | undefined;
}

/** Where a service logs, and how its start is aborted and its crash reported. */
export type Watch = Pick<Launch, 'log' | 'signal' | 'onCrash'>;

/** A child process that can be stopped and started again at the same address, and never outlives this one. */
export class Service {
  private child?: ChildProcess;
  private started?: Promise<void>;

  constructor(
    readonly url: string,
    private readonly launch: Launch,
  ) {}

  get pid(): number | undefined {
    return this.child?.pid;
  }

  async start(): Promise<this> {
    const { signal } = this.launch;
    signal?.throwIfAborted();
    if (!this.child) this.started = this.spawn();
    const giveUp = (): void => void this.stop();
    signal?.addEventListener('abort', giveUp);
    await this.started?.finally(() => signal?.removeEventListener('abort', giveUp));
    return this;
  }

  async stop(signal: NodeJS.Signals = this.launch.stopSignal): Promise<void> {
    const { child } = this;
    if (!child) return;
    const closed = once(child, 'close');
    const deadline = setTimeout(() => child.kill('SIGKILL'), STOP_DEADLINE_MS);
    child.kill(signal);
    await closed.finally(() => clearTimeout(deadline));
  }

  private spawn(): Promise<void> {
    const { command, args, ready, inherit, log, stopSignal, onCrash } = this.launch;
    const inherited = inherit ? [openSync(inherit, 'r')] : [];
    // Its own process group keeps Ctrl-C from reaching it before the services that depend on it have stopped.
    const child = spawn(command, args, {
      ...this.launch.spawn,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', ...inherited],
    });
    inherited.forEach(closeSync);
    tether(child, stopSignal);
    this.child = child;
    let output = '';
    let isReady = false;
    return new Promise((resolve, reject) => {
      const read = (chunk: Buffer): void => {
        if (log) appendFileSync(log, chunk);
        isReady ||= ready.test(output + chunk);
        if (isReady) resolve();
        output = (output + chunk).slice(-4_000);
      };
      child.stdout?.on('data', read);
      child.stderr?.on('data', read);
      child.once('error', (error) => {
        output += error.message;
      });
      child.once('close', () => {
        this.child = undefined;
        if (isReady && !child.killed) onCrash?.();
        reject(new OutdeckError('SETUP_FAILED', `${command} did not start:\n${output.trim()}`));
      });
    });
  }
}
