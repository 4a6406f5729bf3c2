import { once } from 'node:events';
import { createServer } from 'node:http';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import type { Fleet } from '@/lib/operations/outbox';
import { probeSettings, readAlertPolicy } from '@/lib/runtime/settings/monitoring';
import { readSettings } from '@/lib/runtime/settings/read';
import { RunningWorker } from './running';
import type { Probe, ScheduledLoop } from './scheduler';
import { Worker } from './worker';

interface Answer {
  status: number;
  type: string;
  body: string;
}

/** Longer than any wait for a server that is down, so that an outage never gets the worker restarted. */
const HUNG_MS = 60_000;
const UNREADY_MS = 15_000;

const json = (status: number, body: object): Answer => ({
  status,
  type: 'application/json',
  body: JSON.stringify(body),
});

/** For each outbox, the loops that the probe follows. */
function probedLoops({ outboxes }: Worker, probe: Probe): ScheduledLoop[][] {
  return outboxes.map(({ scheduler }) => scheduler.loops.filter(({ loop }) => loop.probes?.includes(probe)));
}

/** With several outboxes one is enough, in both probes: a restart would only interrupt those that work. */
function liveness(worker: Worker): Answer {
  const isAlive = ({ endedAt }: ScheduledLoop): boolean => Date.now() - endedAt < HUNG_MS;
  const alive = probedLoops(worker, 'liveness').some((loops) => loops.every(isAlive));
  return json(alive ? 200 : 503, { alive });
}

function readiness(worker: Worker): Answer {
  const isFresh = ({ report }: ScheduledLoop): boolean => Date.now() - Date.parse(report?.okAt ?? '') < UNREADY_MS;
  const faults = probedLoops(worker, 'readiness').map((loops) => {
    const error = loops.find(({ report }) => report?.error)?.report?.error;
    return error?.code ?? (loops.length > 0 && loops.every(isFresh) ? undefined : 'NOT_PROGRESSING');
  });
  return faults.includes(undefined) ? json(200, { ready: true }) : json(503, { ready: false, code: faults[0] });
}

async function answer(path: string | undefined, worker: Worker): Promise<Answer> {
  if (path === '/healthz') return liveness(worker);
  if (path === '/readyz') return readiness(worker);
  if (path !== '/metrics')
    return json(404, { code: 'NOT_FOUND', message: 'The worker serves /healthz, /readyz and /metrics.' });
  const { workerMetrics } = await import('./metrics');
  const registry = await workerMetrics(worker);
  return { status: 200, type: registry.contentType, body: await registry.metrics() };
}

/** Serves the probes until `signal` aborts. It returns once it is listening. */
async function serveProbes(worker: Worker, host: string, port: number, signal: AbortSignal): Promise<void> {
  const server = createServer(async (request, response) => {
    const { status, type, body } = await answer(request.url?.split('?')[0], worker).catch((err: unknown) => {
      worker.fleet.log.error({ err }, 'a probe failed');
      return json(500, { code: 'INTERNAL', message: "See the worker's log." });
    });
    response.writeHead(status, { 'content-type': type, 'cache-control': 'no-store' }).end(body);
  });
  await once(server.listen(port, host).unref(), 'listening').catch((error: unknown) => {
    const fix = 'Set OUTDECK_WORKER_PORT to a free port, and OUTDECK_WORKER_HOST to an address of this machine.';
    throw new OutdeckError(
      'BAD_SETTING',
      `The worker cannot listen on ${host}:${port}: ${describeError(error)}. ${fix}`,
    );
  });
  signal.addEventListener('abort', () => server.close().closeAllConnections());
  worker.fleet.log.info({ host, port }, 'serving /healthz, /readyz and /metrics');
}

/** Runs a worker as a process of its own. Only this file in the folder ends the process. */
export async function runWorkerProcess(fleet: Fleet, signal: AbortSignal): Promise<void> {
  const { OUTDECK_WORKER_PORT: port, OUTDECK_WORKER_HOST: host } = readSettings(probeSettings, process.env);
  const worker = new Worker(fleet, await readAlertPolicy(process.env));
  await worker.checkSetUp();
  if (port !== undefined && !signal.aborted) await serveProbes(worker, host, port, signal);
  const running = new RunningWorker(worker);
  if (!signal.aborted) await once(signal, 'abort');
  if (!(await running.stop())) process.exit(1);
}
