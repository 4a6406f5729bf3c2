import sql from 'sql-template-tag';
import type { Queryable } from './database';

export interface Heartbeat {
  id: string;
  host: string;
  pid: number;
  version: string;
  sent: number;
  loops: Readonly<Record<string, LoopReport>>;
}

/** How one loop is doing. `error` is that of its latest pass, and is absent once a pass succeeds. */
export interface LoopReport {
  okAt?: string;
  error?: { code: string; message: string; since: string };
}

export async function recordHeartbeat(db: Queryable, beat: Heartbeat, { isLast }: { isLast: boolean }): Promise<void> {
  await db.query(sql`
    INSERT INTO outdeck.workers (id, host, pid, version, sent, loops, stopped_at)
    VALUES (${beat.id}, ${beat.host}, ${beat.pid}, ${beat.version}, ${beat.sent}, ${JSON.stringify(beat.loops)},
            CASE WHEN ${isLast} THEN now() END)
    ON CONFLICT (id) DO UPDATE SET seen_at = now(), sent = excluded.sent, loops = excluded.loops, stopped_at = excluded.stopped_at`);
}
