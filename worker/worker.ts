import { setMaxListeners } from 'node:events';
import type { Fleet, Outbox } from '@/lib/operations/outbox';
import { runAlerts } from '@/lib/runtime/alerts';
import { attachmentLoops } from './attachments';
import { heartbeatLoop, sendLastHeartbeat } from './heartbeat';
import type { LoopContext } from './loop';
import { monitoringLoops, outcomeLoops, retentionLoops, runLoops } from './loops';
import { serveProbes } from './probes';
import { Progress } from './progress';
import { createRelay } from './relay';
import { Alarm, runLoop } from './scheduler';

async function serveOutbox(fleet: Fleet, outbox: Outbox, progress: Progress, signal: AbortSignal): Promise<void> {
  const alarms = new Map<string, Alarm>();
  const relay = createRelay(outbox, progress.of(outbox.name), (milliseconds) =>
    alarms.get('relay')?.ringWithin(milliseconds),
  );
  const context: LoopContext = {
    fleet,
    outbox,
    signal,
    relayIsBusy: () => relay.dispatcher.isBusy,
    wakeRelay: relay.wake,
    wakeLoop: (name) => alarms.get(name)?.ringWithin(0),
  };
  const loops = [
    ...relay.loops,
    heartbeatLoop(progress),
    ...outcomeLoops,
    ...runLoops,
    ...attachmentLoops,
    ...retentionLoops,
    ...monitoringLoops,
  ];

  signal.addEventListener('abort', () => relay.dispatcher.stop());
  await Promise.all(
    loops.map((loop) => {
      const alarm = new Alarm();
      alarms.set(loop.name, alarm);
      return runLoop(loop, context, alarm, progress);
    }),
  );
  await relay.dispatcher.stop();
  await sendLastHeartbeat(progress, outbox).catch((err: unknown) => outbox.log.warn({ err }, 'could not sign off'));
}

/** Runs every loop for every outbox until `signal` aborts, then lets the work in hand commit. */
export async function runWorker(fleet: Fleet, signal: AbortSignal): Promise<void> {
  const progress = new Progress();
  setMaxListeners(0, signal);
  await serveProbes(fleet, progress, signal);
  const alerts = runAlerts(fleet, signal);
  fleet.log.info({ worker: progress.workerId, outboxes: fleet.outboxes.map(({ name }) => name) }, 'worker started');
  await Promise.all([alerts, ...fleet.outboxes.map((outbox) => serveOutbox(fleet, outbox, progress, signal))]);
  fleet.log.info('worker stopped');
}
