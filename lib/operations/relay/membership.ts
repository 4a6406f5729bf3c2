import { releaseDuties, takeDuty } from '@/lib/store/leases';
import { type Heartbeat, recordHeartbeat } from '@/lib/store/workers';
import type { Outbox } from '../outbox';

export type { LoopReport } from '@/lib/store/workers';

export function reportAlive({ db }: Outbox, beat: Omit<Heartbeat, 'isLast'>): Promise<void> {
  return recordHeartbeat(db, { ...beat, isLast: false });
}

export async function reportStopped({ db }: Outbox, beat: Omit<Heartbeat, 'isLast'>): Promise<void> {
  await recordHeartbeat(db, { ...beat, isLast: true });
  await releaseDuties(db, beat.id);
}

export function leaseLoop({ db }: Outbox, loop: string, workerId: string, forMs: number): Promise<boolean> {
  return takeDuty(db, `loop ${loop}`, workerId, forMs);
}
