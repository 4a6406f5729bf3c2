import { Cluster, type Redis } from 'ioredis';
import type { RedisClient } from './redis-url';
import type { QueueServer } from './server';

/** What one Redis node says about itself. A hosted Redis may leave fields out, which count as healthy. */
export interface NodeReport {
  address: string;
  version: string | undefined;
  readOnly: boolean;
  usedBytes: number;
  /** Zero when there is no limit. */
  maxBytes: number;
  /** The limit, or else the machine's memory. */
  availableBytes: number;
  evictionPolicy: string;
  evictedKeys: number;
  /** False only where both the append-only file and snapshots are known to be off. */
  persistent: boolean;
}

export function masterNodes(client: RedisClient): Redis[] {
  return client instanceof Cluster ? client.nodes('master') : [client];
}

/** Gives undefined where Redis refuses the command, as hosted ones do with CONFIG and CLIENT. */
export async function unlessRefused<Result>(command: Promise<Result>): Promise<Result | undefined> {
  try {
    return await command;
  } catch (error) {
    if (error instanceof Error && error.name === 'ReplyError') return undefined;
    throw error;
  }
}

async function reportOf(node: Redis, address: string): Promise<NodeReport> {
  const [text, save] = await Promise.all([unlessRefused(node.info()), unlessRefused(node.config('GET', 'save'))]);
  const info = Object.fromEntries((text ?? '').split('\r\n').map((line) => line.split(':')));
  const snapshotsOff = save !== undefined && Object.values(save as object).includes('');
  const maxBytes = Number(info.maxmemory ?? 0);
  return {
    address,
    version: info.redis_version,
    readOnly: info.role === 'slave' && info.slave_read_only !== '0',
    usedBytes: Number(info.used_memory ?? 0) - Number(info.mem_not_counted_for_evict ?? 0),
    maxBytes,
    availableBytes: maxBytes || Number(info.total_system_memory ?? Infinity),
    evictionPolicy: info.maxmemory_policy ?? 'noeviction',
    evictedKeys: Number(info.evicted_keys ?? 0),
    persistent: info.aof_enabled !== '0' || !snapshotsOff,
  };
}

/** Reports on the one Redis, or on each master of a cluster. It writes nothing. */
export function inspectNodes(server: QueueServer): Promise<NodeReport[]> {
  return server.use((client) =>
    Promise.all(
      masterNodes(client).map((node) =>
        reportOf(node, node === client ? server.target.address : `${node.options.host}:${node.options.port}`),
      ),
    ),
  );
}

/**
 * Redis's reason for refusing writes, if it does: PING and INFO still answer when it is full, a replica or unable to
 * save. XX sets only a key that exists, and this one never does, so nothing is written.
 */
export function writeRefusal(server: QueueServer): Promise<string | undefined> {
  return server.use(async (client) => {
    try {
      await client.set(`${server.prefix}:outdeck-write-probe`, '', 'XX');
      return undefined;
    } catch (error) {
      if (!(error instanceof Error) || error.name !== 'ReplyError') throw error;
      return /^(OOM|READONLY|MISCONF|NOREPLICAS)/.test(error.message) ? error.message : undefined;
    }
  });
}
