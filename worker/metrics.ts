import { Counter, Gauge, type Registry } from 'prom-client';
import { fleetMetrics } from '@/lib/operations/health/metrics';
import type { Fleet } from '@/lib/operations/outbox';
import type { Progress } from './progress';

/** The outboxes' metrics, with this worker's own beside them. */
export async function workerMetrics(fleet: Fleet, progress: Progress): Promise<Registry> {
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
  for (const { name: outbox } of fleet.outboxes) {
    sent.inc({ outbox }, progress.of(outbox).sent);
    for (const [loop, { error }] of Object.entries(progress.of(outbox).loops))
      failing.set({ outbox, loop }, error ? 1 : 0);
  }
  return registry;
}
