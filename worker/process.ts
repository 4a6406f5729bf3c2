import type { Fleet } from '@/lib/operations/outbox';
import { readAlertPolicy } from '@/lib/runtime/alerts';
import { probeSettings } from '@/lib/runtime/settings/monitoring';
import { readSettings } from '@/lib/runtime/settings/read';
import { serveProbes } from './probes';
import { Worker } from './worker';

/** Shorter than the ten seconds that Docker allows before it kills. */
const STOP_DEADLINE_MS = 9_000;

/** Runs a worker as a process of its own. Only this file in the folder reads the environment or ends the process. */
export async function runWorkerProcess(fleet: Fleet, signal: AbortSignal): Promise<void> {
  const { OUTDECK_WORKER_PORT: port, OUTDECK_WORKER_HOST: host } = readSettings(probeSettings, process.env);
  const worker = new Worker(fleet, await readAlertPolicy(process.env));
  await worker.checkSetUp();
  signal.addEventListener('abort', () => {
    setTimeout(() => {
      fleet.log.error('a server does not answer, so the work in hand is left; the next worker takes it over');
      process.exit(1);
    }, STOP_DEADLINE_MS).unref();
  });
  if (port !== undefined && !signal.aborted) await serveProbes(worker, host, port, signal);
  await worker.run(signal);
}
