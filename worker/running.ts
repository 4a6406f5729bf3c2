import pTimeout from 'p-timeout';
import type { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { type Drained, drain } from '@/lib/operations/drain';
import { type drainOptions, drainWithUpkeep, expectNextDrain } from '@/lib/operations/scheduled-drain';
import type { OutboxWorker, Worker } from './worker';

/** With the wait for Redis to close, this is shorter than the ten seconds that Docker allows before it kills. */
const STOP_DEADLINE_MS = 7_000;
/** Calls that are no further apart than this follow each other directly, as a cron job's start, drain and stop do. */
const AT_ONCE_MS = 10_000;
const DEFAULT_EVERY_MS = 3_600_000;

type DrainOptions = z.output<typeof drainOptions>;

/** A worker from its start to its stop. `startRelay` and `outdeck worker` each run one. */
export class RunningWorker {
  private readonly stopping = new AbortController();
  private readonly loops: Promise<void> | undefined;
  private lastDrain: Promise<unknown> = Promise.resolve();
  private readonly startedAt = performance.now();
  private schedule?: { everyMs: number; drainedAt: number };
  private stopped?: Promise<boolean>;

  constructor(
    private readonly worker: Worker,
    { background = true } = {},
  ) {
    this.loops = background
      ? worker.run(this.stopping.signal).catch((err: unknown) => worker.fleet.log.error({ err }, 'the worker failed'))
      : undefined;
  }

  /** Drains the first outbox. A call waits for those before it, so that it covers everything committed until then. */
  async drain(options: DrainOptions): Promise<Drained> {
    if (this.stopped) throw new OutdeckError('CONFLICT', 'This relay was stopped. Call startRelay() for a new one.');
    const drained = this.lastDrain.then(() => this.drainNow(options));
    this.lastDrain = drained.catch(() => {});
    return drained;
  }

  /** Closes the fleet too. Gives false if work had to be left because a server did not answer. */
  stop(): Promise<boolean> {
    this.stopped ??= this.finish();
    return this.stopped;
  }

  private get first(): OutboxWorker {
    return this.worker.outboxes[0] as OutboxWorker;
  }

  private async drainNow({ limit, wait, every }: DrainOptions): Promise<Drained> {
    const { outbox } = this.first;
    const isScheduled = !this.loops || every !== undefined || performance.now() - this.startedAt < AT_ONCE_MS;
    const control = { waitMs: wait, signal: this.stopping.signal };
    const drained = await this.first.counting(() => (isScheduled ? drainWithUpkeep : drain)(outbox, limit, control));
    if (!isScheduled) return drained;
    this.schedule = { everyMs: every ?? DEFAULT_EVERY_MS, drainedAt: performance.now() };
    if (!this.loops) await expectNextDrain(outbox, this.schedule.everyMs);
    return drained;
  }

  /** A relay that is started, drained and stopped is a cron job's. One that ran on after its drain is not. */
  private async announceNextDrain(): Promise<void> {
    const { outbox } = this.first;
    if (!this.loops || !this.schedule || performance.now() - this.schedule.drainedAt > AT_ONCE_MS) return;
    await expectNextDrain(outbox, this.schedule.everyMs).catch((err: unknown) =>
      outbox.log.warn({ err }, 'could not record the drain'),
    );
  }

  private async finish(): Promise<boolean> {
    const { fleet } = this.worker;
    this.stopping.abort();
    const closed = Promise.all([this.loops, this.lastDrain])
      .then(() => this.announceNextDrain())
      .then(() => fleet.close());
    const isClean = await pTimeout(
      closed.then(() => true),
      { milliseconds: STOP_DEADLINE_MS, message: false },
    );
    if (!isClean)
      fleet.log.error('a server does not answer, so the work in hand is left; the next worker takes it over');
    for (const { redis } of fleet.outboxes) redis.close();
    for (const db of [fleet.home, ...fleet.outboxes.map(({ db }) => db)]) db.hangUp();
    return isClean ?? false;
  }
}
