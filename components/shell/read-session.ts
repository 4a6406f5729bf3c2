import { call } from '@orpc/server';
import { requireViewer } from '@/lib/auth/viewer';
import { health } from '@/lib/operations/health';
import { webRuntime } from '@/lib/runtime/web';
import type { Session } from './session';

/** On the server: who is looking, and at which outboxes. */
export async function readSession(): Promise<Omit<Session, 'outbox'>> {
  const viewer = await requireViewer();
  const { items, demo } = await call(health.outboxes, {}, { context: { fleet: webRuntime().fleet, actor: viewer } });
  return { viewer, outboxes: items, demo };
}
