import { setTimeout as sleep } from 'node:timers/promises';
import { call } from '@orpc/server';
import { execa } from 'execa';
import sql from 'sql-template-tag';
import { type Frame, shopQueues } from '@/lib/domain/demo';
import { OutdeckError } from '@/lib/domain/errors';
import { messageReads } from '@/lib/operations/messages/reads';
import type { Fleet, Outbox } from '@/lib/operations/outbox';
import { commandLine, type Launcher, type Settings } from '../environment';
import { asDemo, OUTBOX } from '../outbox';
import { tether } from '../services/service';
import type { Shop } from '../shop/database';
import { readOrders } from '../shop/orders';
import { basket, type Script } from './actor';

type Death = NonNullable<Frame['killed']>;

export interface BenchParts {
  fleet: Fleet;
  shop: Shop;
  launcher: Launcher;
  settings: Settings;
  signal: AbortSignal;
}

/** An empty shop, outbox and Redis database, with the means to run and kill processes on them and to look. */
export class Bench {
  readonly frames: Frame[] = [];
  readonly shop: Shop;
  private readonly outbox: Outbox;

  constructor(private readonly parts: BenchParts) {
    this.shop = parts.shop;
    this.outbox = parts.fleet.outbox(OUTBOX);
  }

  /** Runs a script of the shop that is meant to die. */
  crash(process: string, script: Script): Promise<Death> {
    return this.death(process, this.spawn('demo', 'act', script));
  }

  async act(script: Script): Promise<void> {
    await this.spawn('demo', 'act', script);
  }

  async relay(): Promise<void> {
    await this.spawn('drain');
  }

  /** The relay has no hook for this. A lock on `sent` holds its mark back until it has been killed. */
  crashRelayBeforeMark(): Promise<Death> {
    return this.outbox.db.transaction(async (tx) => {
      await tx.query(sql`LOCK outdeck.sent IN SHARE MODE`);
      const relay = this.spawn('drain');
      const death = this.death('relay', relay);
      const ended = death.then(
        () => true,
        () => true,
      );
      while ((await this.jobs()).length === 0) if (await Promise.race([ended, sleep(20, false)])) break;
      relay.kill('SIGKILL');
      return death;
    });
  }

  async look(caption: string, killed: Death | null = null): Promise<void> {
    const [{ stock }, orders, { items }, jobs] = await Promise.all([
      this.shop.product.findUniqueOrThrow({ where: { sku: basket.sku } }),
      readOrders(this.shop),
      call(messageReads.list, { outbox: OUTBOX, order: 'oldest' }, asDemo(this.parts.fleet)),
      this.jobs(),
    ]);
    const outbox = items.map(({ id, topic, queue, state, cause }) => ({ id, topic, queue, state, cause }));
    this.frames.push({ caption, killed, stock, orders, outbox, jobs });
  }

  private async jobs(): Promise<Frame['jobs']> {
    const found: Frame['jobs'] = [];
    for (const queue of shopQueues.toSorted()) {
      for (const job of await this.outbox.redis.useQueue(queue, (handle) => handle.getJobs())) {
        const skipped = job.returnvalue?.skipped === true;
        const state = await job.getState();
        found.push({ id: job.id ?? '', queue, name: job.name, state, runs: job.attemptsStarted, skipped });
      }
    }
    return found;
  }

  private spawn(...words: string[]) {
    const { launcher, settings, signal } = this.parts;
    const { command, args, spawn } = commandLine(launcher, words, settings);
    const child = execa(command, args, { ...spawn, extendEnv: false, cancelSignal: signal, killSignal: 'SIGKILL' });
    tether(child, 'SIGKILL');
    return child;
  }

  private async death(process: string, child: ReturnType<Bench['spawn']>): Promise<Death> {
    const { signal, stderr } = await child.catch((error: Awaited<typeof child>) => error);
    this.parts.signal.throwIfAborted();
    if (signal && child.pid) return { process, pid: child.pid, signal };
    throw new OutdeckError('SETUP_FAILED', `The ${process} ended before it could be killed. ${stderr}`);
  }
}
