import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const PROGRAM = join(import.meta.dirname, 'consumer-process.js');
const VERSIONS = ['bullmq', 'bullmq-5', 'bullmq-5-early'];

interface Settings {
  queues: string[];
  /** The file in which the consumers note what they do. */
  journal: string;
  redis: { host: string; port: number } | { nodes: string[]; password: string };
  prefix?: string;
  /** With this, a job's effect is a row in that database, written through the SDK's inbox. */
  inboxUrl?: string;
  /** How rarely an attempt fails for good. */
  declineOneIn: number;
}

/** Three consumer processes, each on another release of BullMQ. One that ends is started again. */
export class ConsumerProcesses {
  /** The journal so far, as `checkRuns` takes it. */
  readonly runs = [];
  /** Each queue's completed runs. */
  readonly received;
  /** What a process printed each time it ended without being killed. */
  readonly crashes: string[] = [];
  private readonly children: ChildProcess[] = [];
  private readonly file: number;
  private unfinishedLine = '';
  private completed = 0;
  private isClosed = false;

  constructor(private readonly settings: Settings) {
    this.received = Object.fromEntries(settings.queues.map((queue) => [queue, []]));
    this.file = openSync(settings.journal, 'a+');
    for (const index of VERSIONS.keys()) this.start(index);
  }

  /** Reads what is new in the journal, and gives the number of completed runs. */
  count(): number {
    const lines = (this.unfinishedLine + readFileSync(this.file, 'utf8')).split('\n');
    this.unfinishedLine = lines.pop();
    for (const line of lines) {
      const [consumer, atMs, step, queue, n, id, name] = JSON.parse(line);
      this.runs.push({ consumer, atMs, step, queue, n });
      if (step !== 'done') continue;
      this.received[queue].push({ n, id, name });
      this.completed++;
    }
    return this.completed;
  }

  async kill(index: number): Promise<void> {
    const ended = once(this.children[index], 'exit');
    this.children[index].kill('SIGKILL');
    // Its jobs may run again before this process hears of its exit.
    this.noteDeath(this.children[index]);
    await ended;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all(VERSIONS.map((_, index) => this.kill(index)));
    closeSync(this.file);
  }

  private noteDeath({ pid }: ChildProcess): void {
    appendFileSync(this.settings.journal, `${JSON.stringify([pid, Date.now(), 'died'])}\n`);
  }

  private start(index: number): void {
    const argument = JSON.stringify({ ...this.settings, version: VERSIONS[index] });
    const child = fork(PROGRAM, [argument], { execArgv: [], stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
    this.children[index] = child;
    let output = '';
    child.stderr.on('data', (chunk) => {
      output = (output + chunk).slice(-2_000);
    });
    child.once('exit', (_code, signal) => {
      this.noteDeath(child);
      if (signal !== 'SIGKILL') this.crashes.push(output);
      if (!this.isClosed) this.start(index);
    });
  }
}
