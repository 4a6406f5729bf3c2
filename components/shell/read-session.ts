import { requireViewer } from '@/lib/auth/viewer';
import { webRuntime } from '@/lib/runtime/web';
import type { Session } from './session';

/** On the server: who is looking, and at which outboxes. */
export async function readSession(): Promise<Omit<Session, 'outbox'>> {
  const viewer = await requireViewer();
  const outboxes = webRuntime().fleet.outboxes.map(({ name, environment }) => ({
    name,
    environment: environment ?? null,
  }));
  return { viewer, outboxes, demo: true };
}
