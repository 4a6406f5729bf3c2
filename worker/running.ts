import pTimeout from 'p-timeout';
import { OutdeckError } from '@/lib/domain/errors';
import type { Drained } from '@/lib/operations/drain';
import type { OutboxWorker, Worker } from './worker';

/** With the wait for Redis to close, this is shorter than the ten seconds that Docker allows before it kills. */
const STOP_DEADLINE_MS = 7_000;

/** A worker from its start to its stop. `startRelay` and `outdeck worker` each run one. */
export class RunningWorker {
  private readonly stopping = new AbortController();
  private readonly loops: Promise<void> | undefined;
  private lastDrain: Promise<unknown> = Promise.resolve();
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
  async drain(limit?: number): Promise<Drained> {
    if (this.stopped) throw new OutdeckError('CONFLICT', 'This relay was stopped. Call startRelay() for a new one.');
    const drained = this.lastDrain.then(() => (this.worker.outboxes[0] as OutboxWorker).drain(limit));
    this.lastDrain = drained.catch(() => {});
    return drained;
  }

  /** Closes the fleet too. Gives false if work had to be left because a server did not answer. */
  stop(): Promise<boolean> {
    this.stopped ??= this.finish();
    return this.stopped;
  }

  private async finish(): Promise<boolean> {
    const { fleet } = this.worker;
    this.stopping.abort();
    const closed = Promise.all([this.loops, this.lastDrain]).then(() => fleet.close());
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
