import { PrefixSearch } from '@/lib/queue/prefix-search';
import { lastAuditId } from '@/lib/store/health/evidence';
import type { Outbox } from '../outbox';
import type { Checkup } from './status';

interface Reading {
  startedAt: number;
  auditId: string | null | undefined;
  value: Promise<unknown>;
}

/** What one process remembers of its recent health checks of an outbox. */
export class HealthCache {
  readonly readings = new Map<string, Reading[]>();
  /** By queue, the id of the job that the last check found no consumer taking. */
  unattendedJobs = new Map<string, string | undefined>();
  readonly prefixSearch = new PrefixSearch();
  /** The check that the fleet's page is waiting for. */
  running?: Promise<Checkup>;
  /** Set once a check has kept the fleet's page waiting too long, and until one is quick again. */
  isSlow = false;
  /** The answer of the last slow check. */
  late?: { checkup: Checkup; at: number };
}

const SHARED_MS = 1_500;
const UNSHARED_READS = 2;

/**
 * Lets many readers of the same `key` share one result for a moment, so that open tabs cannot slow the relay.
 * A lone reader always gets a fresh answer, and so does the first reader after anyone's action.
 */
export async function shared<Value>(outbox: Outbox, key: string, read: () => Promise<Value>): Promise<Value> {
  // If this fails, `read` fails for the same reason and reports it.
  const auditId = await lastAuditId(outbox.db).catch(() => undefined);
  const { readings } = outbox.health;
  const isRecent = ({ startedAt }: Reading): boolean => Date.now() - startedAt < SHARED_MS;
  for (const [other, earlier] of readings) if (!earlier.some(isRecent)) readings.delete(other);

  const recent = readings.get(key)?.filter(isRecent) ?? [];
  const latest = recent.at(-1);
  if (latest && latest.auditId === auditId && recent.length >= UNSHARED_READS) return latest.value as Promise<Value>;
  const value = read();
  readings.set(key, [...recent, { startedAt: Date.now(), auditId, value }]);
  return value;
}
