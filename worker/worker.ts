import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { isOutdeckError, NO_REDIS_URL, OutdeckError } from '@/lib/domain/errors';
import type { AlertPolicy } from '@/lib/operations/alerts/evaluate';
import type { Drained } from '@/lib/operations/drain';
import type { Fleet, Outbox } from '@/lib/operations/outbox';
import { type Heartbeat, reportAlive, reportStopped } from '@/lib/operations/relay/membership';
import { endSchedule } from '@/lib/operations/scheduled-drain';
import { requireCurrentSchema } from '@/lib/operations/schema';
import { version } from '@/package.json';
import { attachmentLoops } from './attachments';
import type { LoopContext } from './context';
import { chartLoops, outcomeLoops, retentionLoops, runLoops } from './loops';
import { createRelay, type RelayLoops } from './relay';
import { every, type Loop, Scheduler } from './scheduler';

/** Every outbox gets these loops, beside its relay and its heartbeat. A new kind of background work is listed here. */
const LOOP_FACTORIES: ((context: LoopContext) => Loop[])[] = [
  outcomeLoops,
  runLoops,
  attachmentLoops,
  retentionLoops,
  chartLoops,
];

const HEARTBEAT_MS = 3_000;
const POSTGRES_SILENCE_MS = 60_000;

/** A worker's part in one outbox. */
export class OutboxWorker {
  readonly scheduler: Scheduler;
  private relay?: RelayLoops;
  private sentByDrains = 0;
  private sentAtLastDrain = 0;

  constructor(
    readonly outbox: Outbox,
    private readonly workerId: string,
  ) {
    this.scheduler = new Scheduler(outbox.log);
  }

  get sent(): number {
    return (this.relay?.sent() ?? 0) + this.sentByDrains;
  }

  /** The loops may get to a message first, so the result counts all that this worker has sent since its last drain. */
  async counting(drain: () => Promise<Drained>): Promise<Drained> {
    await this.relay?.flush();
    const drained = await drain();
    this.sentByDrains += drained.sent;
    await this.relay?.flush();
    const sent = this.sent - this.sentAtLastDrain;
    this.sentAtLastDrain = this.sent;
    return { ...drained, sent };
  }

  async run(signal: AbortSignal): Promise<void> {
    const { outbox, workerId, scheduler } = this;
    const context = { outbox, workerId, signal, wake: scheduler.wake.bind(scheduler) };
    const relay = createRelay(context);
    this.relay = relay;
    let hasReported = false;
    const loops = [
      ...relay.loops,
      every('heartbeat', HEARTBEAT_MS, async () => {
        await reportAlive(outbox, this.heartbeat());
        if (!hasReported) await endSchedule(outbox);
        hasReported = true;
      }),
      ...LOOP_FACTORIES.flatMap((makeLoops) => makeLoops({ ...context, relay })),
    ];
    const onCurrentSchema = (loop: Loop): Loop => ({
      ...loop,
      pass: () => requireCurrentSchema(outbox.db).then(() => loop.pass()),
    });
    await scheduler.run(loops.map(onCurrentSchema), signal);
    await reportStopped(outbox, this.heartbeat()).catch((err: unknown) =>
      outbox.log.warn({ err }, 'could not sign off'),
    );
  }

  private heartbeat(): Heartbeat {
    const reports = this.scheduler.loops.flatMap(({ loop, report }) => (report ? [[loop.name, report] as const] : []));
    const loops = Object.fromEntries(reports);
    return { id: this.workerId, host: hostname(), pid: process.pid, version, sent: this.sent, loops };
  }
}

/** Runs every loop of every outbox. It can live in any process: it reads no settings and installs no signal handlers. */
export class Worker {
  readonly id = randomUUID();
  readonly outboxes: OutboxWorker[];

  constructor(
    readonly fleet: Fleet,
    private readonly alertPolicy?: AlertPolicy,
  ) {
    for (const db of [fleet.home, ...fleet.outboxes.map(({ db }) => db)]) db.giveUpOnSilenceAfter(POSTGRES_SILENCE_MS);
    this.outboxes = fleet.outboxes.map((outbox) => new OutboxWorker(outbox, this.id));
  }

  /** Throws for a fault that waiting cannot fix. A server that is down is not one, because it will be back. */
  async checkSetUp(): Promise<void> {
    const { outboxes } = this.fleet;
    if (outboxes.some(({ redis }) => !redis.url)) throw new OutdeckError('BAD_SETTING', NO_REDIS_URL);
    // Heartbeats need Prisma, and loading it later would stop the relay for a third of a second.
    await Promise.all(outboxes.map(({ db }) => db.records(async () => {})));
    // With several outboxes, one whose schema is behind must not keep the others from relaying.
    const [only, ...others] = outboxes;
    if (!only || others.length > 0) return;
    await requireCurrentSchema(only.db).catch((error: unknown) => {
      if (!isOutdeckError(error, 'POSTGRES_UNAVAILABLE')) throw error;
    });
  }

  /** Works until `signal` aborts, then lets the work in hand commit and returns. The caller closes the fleet. */
  async run(signal: AbortSignal): Promise<void> {
    const { fleet, alertPolicy } = this;
    fleet.log.info({ worker: this.id, outboxes: fleet.outboxes.map(({ name }) => name) }, 'worker started');
    await Promise.all([
      ...this.outboxes.map((outbox) => outbox.run(signal)),
      alertPolicy && import('./alerts').then(({ runAlerts }) => runAlerts(fleet, alertPolicy, signal)),
    ]);
    fleet.log.info('worker stopped');
  }
}
