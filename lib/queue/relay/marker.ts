import { hostname } from 'node:os';
import { markerKey } from '../keys';
import type { QueueServer } from '../server';

export const RUN_ID_PREFIX = 'run ';

export async function hasMarker(redis: QueueServer, outboxId: string, marker: string): Promise<boolean> {
  const markers = await redis.use((client) => client.get(markerKey(redis.prefix, outboxId)));
  return markers?.includes(marker) ?? false;
}

/** It is appended, because copies of one database have the same key and may each have a marker. */
export async function addMarker(redis: QueueServer, outboxId: string, marker: string): Promise<void> {
  await redis.use((client) => client.append(markerKey(redis.prefix, outboxId), marker));
}

/** The address as other machines would have to read it: every machine's loopback is another place. */
export function placeOf(redis: QueueServer): string {
  return redis.target.address.replace(/(?<=^|,)(localhost|127\.[\d.]+|::1)(?=:)/g, `localhost (${hostname()})`);
}

/** Names the running server and database whatever its host name. Absent on a cluster, or where INFO is forbidden. */
export async function runOf(redis: QueueServer): Promise<string | undefined> {
  if (redis.target.topology === 'cluster') return undefined;
  const info = await redis.use((client) => client.info('server').catch(() => ''));
  const runId = /^run_id:(\w+)/m.exec(info)?.[1];
  return runId && `${RUN_ID_PREFIX}${runId}/${redis.target.options.db}`;
}
