import sql from 'sql-template-tag';
import type { WorkerHealth } from '@/lib/domain/health';
import type { Queryable } from '../database';
import type { LoopReport } from '../workers';

interface WorkerRow extends Pick<WorkerHealth, 'id' | 'host' | 'pid' | 'version' | 'sent'> {
  startedAt: Date;
  seenAt: Date;
  stopped: boolean;
  silent: boolean;
  loops: Record<string, LoopReport>;
}

/** Three heartbeats in a row are missing. */
export const SILENT_SECONDS = 10;
const FAILING_MS = 3_000;
const STANDING_STILL_MS = 20_000;

function healthOf({ startedAt, seenAt, stopped, silent, loops: reports, ...worker }: WorkerRow): WorkerHealth {
  // A worker's times are compared only with each other, because its clock may differ from this one.
  const workerNow = Math.max(0, ...Object.values(reports).map(({ okAt }) => (okAt ? Date.parse(okAt) : 0)));
  const loops = Object.entries(reports).map(([name, { okAt, error }]) => {
    const lasting = error && workerNow - Date.parse(error.since) > FAILING_MS ? error : undefined;
    return { name, succeededAt: okAt ?? null, error: lasting?.message ?? null, errorCode: lasting?.code ?? null };
  });
  const { okAt: relayedAt } = reports.relay ?? {};
  const stillMs = relayedAt ? workerNow - Date.parse(relayedAt) : Number(seenAt) - Number(startedAt);
  const stalled =
    stillMs > STANDING_STILL_MS ||
    loops.some(
      ({ name, errorCode }) => errorCode && (name === 'relay' || (name === 'redis' && errorCode.startsWith('REDIS_'))),
    );
  const running = stalled ? 'stalled' : 'alive';
  return {
    ...worker,
    state: stopped ? 'stopped' : silent ? 'lost' : running,
    startedAt: startedAt.toISOString(),
    seenAt: seenAt.toISOString(),
    loops: loops.sort((a, b) => a.name.localeCompare(b.name)),
  };
}

/** The workers of the last day: those that run, in a steady order, and then the others, latest first. */
export async function readWorkers(db: Queryable): Promise<WorkerHealth[]> {
  const rows = await db.query<WorkerRow>(sql`
    SELECT id, host, pid, version, sent::float8, started_at AS "startedAt", seen_at AS "seenAt", loops, stopped, silent
    FROM outdeck.workers,
    LATERAL (SELECT stopped_at IS NOT NULL AS stopped, seen_at < now() - ${SILENT_SECONDS} * interval '1 s' AS silent) life
    WHERE seen_at > now() - interval '1 day'
    ORDER BY CASE WHEN stopped OR silent THEN seen_at END DESC NULLS FIRST, started_at DESC LIMIT 100`);
  return rows.map(healthOf);
}
