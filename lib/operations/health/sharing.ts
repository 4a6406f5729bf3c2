import { lastAuditId } from '@/lib/store/health/evidence';
import type { Outbox } from '../outbox';

interface Reading<Value> {
  startedAt: number;
  auditId: string | null | undefined;
  value: Promise<Value>;
}

const SHARED_MS = 1_500;
const UNSHARED_READS = 2;

/**
 * Lets a crowd of readers share one computation for a moment, so that open tabs cannot slow the relay.
 * A lone reader always gets a fresh answer, and so does the first reader after anyone's action.
 */
export function shared<Value, Rest extends unknown[]>(
  read: (outbox: Outbox, ...rest: Rest) => Promise<Value>,
): (outbox: Outbox, ...rest: Rest) => Promise<Value> {
  const readings = new WeakMap<Outbox, Map<string, Reading<Value>[]>>();
  return async (outbox, ...rest) => {
    // Whatever makes this fail, `read` meets it too and reports it.
    const auditId = await lastAuditId(outbox.db).catch(() => undefined);
    const byKey = readings.get(outbox) ?? new Map<string, Reading<Value>[]>();
    readings.set(outbox, byKey);
    const isRecent = ({ startedAt }: Reading<Value>): boolean => Date.now() - startedAt < SHARED_MS;
    for (const [other, earlier] of byKey) if (!earlier.some(isRecent)) byKey.delete(other);

    const key = JSON.stringify(rest);
    const recent = byKey.get(key)?.filter(isRecent) ?? [];
    const latest = recent.at(-1);
    if (latest && latest.auditId === auditId && recent.length >= UNSHARED_READS) return latest.value;
    const value = read(outbox, ...rest);
    byKey.set(key, [...recent, { startedAt: Date.now(), auditId, value }]);
    return value;
  };
}
