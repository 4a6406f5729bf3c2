import { type Heartbeat, recordHeartbeat, releaseLeases, takeLease } from '@/lib/store/health/workers';
import type { Outbox } from '../outbox';

export type { Heartbeat, LoopReport } from '@/lib/store/health/workers';

export function reportAlive({ db, environment }: Outbox, beat: Heartbeat): Promise<void> {
  return recordHeartbeat(db, { ...beat, environment: environment ?? null }, { isLast: false });
}

export async function reportStopped({ db }: Outbox, beat: Heartbeat): Promise<void> {
  await recordHeartbeat(db, beat, { isLast: true });
  await releaseLeases(db, beat.id);
}

export function leaseLoop({ db }: Outbox, loop: string, workerId: string, forMs: number): Promise<boolean> {
  return takeLease(db, `loop ${loop}`, workerId, forMs);
}
