import sql from 'sql-template-tag';
import { isRunning, stopsRelaying, type WorkerHealth } from '@/lib/domain/health';
import { databaseNow } from '../clock';
import type { Queryable } from '../database';

/** How one loop is doing. `error` is that of its latest pass, and is absent once a pass succeeds. */
export type LoopReport = {
  okAt?: string;
  error?: { code: string; message: string; since: string };
};

export interface Heartbeat extends Pick<WorkerHealth, 'id' | 'host' | 'pid' | 'version' | 'sent'> {
  loops: Record<string, LoopReport>;
}

export async function recordHeartbeat(
  db: Queryable,
  beat: Heartbeat & { environment?: string | null },
  { isLast }: { isLast: boolean },
): Promise<void> {
  const now = await databaseNow(db);
  const update = { ...beat, seenAt: now, stoppedAt: isLast ? now : null };
  await db.records((prisma) =>
    prisma.worker.upsert({ where: { id: beat.id }, create: { ...update, startedAt: now }, update }),
  );
}

/** Three heartbeats in a row are missing. */
export const SILENT_SECONDS = 10;
/** A loop's error is shown once it has lasted this long. */
const FAILING_MS = 3_000;
const STALLED_MS = 20_000;
const LISTED_WORKERS = 100;

interface WorkerRow extends Heartbeat {
  startedAt: Date;
  seenAt: Date;
  stoppedAt: Date | null;
  now: Date;
}

function healthOf({ startedAt, seenAt, stoppedAt, loops: reports, now, ...worker }: WorkerRow): WorkerHealth {
  // A worker's times are compared only with each other, because its clock may differ from this one.
  const workerNow = Math.max(0, ...Object.values(reports).map(({ okAt }) => (okAt ? Date.parse(okAt) : 0)));
  const loops = Object.entries(reports).map(([name, { okAt, error }]) => {
    const lasting = error && workerNow - Date.parse(error.since) > FAILING_MS ? error : undefined;
    return { name, succeededAt: okAt ?? null, error: lasting?.message ?? null, errorCode: lasting?.code ?? null };
  });
  const relayedAt = reports.relay?.okAt;
  const sinceRelayedMs = relayedAt ? workerNow - Date.parse(relayedAt) : Number(seenAt) - Number(startedAt);
  const running = sinceRelayedMs > STALLED_MS || loops.some(stopsRelaying) ? 'stalled' : 'alive';
  const isSilent = Number(now) - Number(seenAt) > SILENT_SECONDS * 1000;
  return {
    ...worker,
    state: stoppedAt ? 'stopped' : isSilent ? 'lost' : running,
    startedAt: startedAt.toISOString(),
    seenAt: seenAt.toISOString(),
    loops: loops.sort((a, b) => a.name.localeCompare(b.name)),
  };
}

const LABEL_COUNTS_MINUTES = 10;

/** The environments of the workers that run, or ran a moment ago, as during a deployment. */
export async function workerEnvironments(db: Queryable): Promise<string[]> {
  const rows = await db.query<{ environment: string }>(sql`
    SELECT DISTINCT environment FROM outdeck.workers
    WHERE environment IS NOT NULL AND seen_at > now() - ${LABEL_COUNTS_MINUTES} * interval '1 min'`);
  return rows.map(({ environment }) => environment);
}

/** The workers of the last day: those that run, newest first, and then the others, last seen first. */
export async function readWorkers(db: Queryable): Promise<WorkerHealth[]> {
  const rows = await db.query<WorkerRow>(sql`
    SELECT id, host, pid, version, loops, sent::float8, started_at AS "startedAt", seen_at AS "seenAt",
           stopped_at AS "stoppedAt", now()
    FROM outdeck.workers WHERE seen_at > now() - interval '24 h' ORDER BY seen_at DESC LIMIT ${LISTED_WORKERS}`);
  const workers = rows.map(healthOf);
  const running = workers.filter(isRunning).sort((a, b) => b.startedAt.localeCompare(a.startedAt));
  return [...running, ...workers.filter((worker) => !isRunning(worker))];
}

/**
 * Takes or renews a lease. It is a row and not a session lock, so it works through PgBouncer and expires under a frozen
 * holder. This is SQL because the test against Postgres's clock and the write must be one statement.
 */
export async function takeLease(db: Queryable, name: string, holder: string, forMs: number): Promise<boolean> {
  const taken = await db.query(sql`
    INSERT INTO outdeck.duties AS lease SELECT ${name}, ${holder}, now() + ${forMs} * interval '1 ms'
    -- Without this, asking for another worker's lease would lock its row and so cost a write.
    WHERE NOT EXISTS (SELECT FROM outdeck.duties WHERE name = ${name} AND holder <> ${holder} AND taken_until >= now())
    ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, taken_until = excluded.taken_until
    WHERE lease.holder = excluded.holder OR lease.taken_until < now()
    RETURNING name`);
  return taken.length > 0;
}

export async function releaseLeases(db: Queryable, holder: string): Promise<void> {
  await db.records((prisma) => prisma.lease.deleteMany({ where: { holder } }));
}
