import { Counter, Gauge, type Registry } from 'prom-client';
import { fleetMetrics } from '@/lib/operations/health/metrics';
import type { Worker } from './worker';

/** The outboxes' metrics, with this worker's own beside them. */
export async function workerMetrics({ fleet, outboxes }: Worker): Promise<Registry> {
  const registry = await fleetMetrics(fleet);
  const registers = [registry];
  const sent = new Counter({
    name: 'outdeck_worker_sent_total',
    help: 'Messages that this worker has sent.',
    labelNames: ['outbox'],
    registers,
  });
  const failing = new Gauge({
    name: 'outdeck_worker_loop_failing',
    help: "Whether the loop's last pass failed.",
    labelNames: ['outbox', 'loop'],
    registers,
  });
  for (const worker of outboxes) {
    const outbox = worker.outbox.name;
    sent.inc({ outbox }, worker.sent);
    for (const { loop, report } of worker.scheduler.loops)
      failing.set({ outbox, loop: loop.name }, report?.error ? 1 : 0);
  }
  return registry;
}
