import { once } from 'node:events';
import { createServer } from 'node:http';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import type { Fleet } from '@/lib/operations/outbox';
import { probeSettings } from '@/lib/runtime/settings/monitoring';
import { readSettings } from '@/lib/runtime/settings/read';
import type { Progress } from './progress';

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

/** With several outboxes one is enough, in both probes: a restart would only interrupt those that work. */
function liveness({ outboxes }: Fleet, progress: Progress): Answer {
  const alive = outboxes.some(({ name }) => Date.now() - progress.of(name).turnedAt < HUNG_MS);
  return json(alive ? 200 : 503, { alive });
}

function readiness({ outboxes }: Fleet, progress: Progress): Answer {
  const faults = outboxes.flatMap(({ name }) => {
    const { relay, redis } = progress.of(name).loops;
    const isFresh = [relay, redis].every((loop) => loop?.okAt && Date.now() - Date.parse(loop.okAt) < UNREADY_MS);
    return relay?.error?.code ?? redis?.error?.code ?? (isFresh ? [] : 'NOT_PROGRESSING');
  });
  return faults.length < outboxes.length ? json(200, { ready: true }) : json(503, { ready: false, code: faults[0] });
}

async function answer(path: string | undefined, fleet: Fleet, progress: Progress): Promise<Answer> {
  if (path === '/healthz') return liveness(fleet, progress);
  if (path === '/readyz') return readiness(fleet, progress);
  if (path !== '/metrics')
    return json(404, { code: 'NOT_FOUND', message: 'The worker serves /healthz, /readyz and /metrics.' });
  const { workerMetrics } = await import('./metrics');
  const registry = await workerMetrics(fleet, progress);
  return { status: 200, type: registry.contentType, body: await registry.metrics() };
}

/** Where OUTDECK_WORKER_PORT is set, serves the probes until `signal` aborts. It returns once it is listening. */
export async function serveProbes(fleet: Fleet, progress: Progress, signal: AbortSignal): Promise<void> {
  const { OUTDECK_WORKER_PORT: port, OUTDECK_WORKER_HOST: host } = readSettings(probeSettings, process.env);
  if (port === undefined || signal.aborted) return;
  const server = createServer(async (request, response) => {
    const { status, type, body } = await answer(request.url?.split('?')[0], fleet, progress).catch((err: unknown) => {
      fleet.log.error({ err }, 'a probe failed');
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
  fleet.log.info({ host, port }, 'serving /healthz, /readyz and /metrics');
}
