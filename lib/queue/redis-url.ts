import { Cluster, Redis, type RedisOptions } from 'ioredis';

export type RedisClient = Redis | Cluster;

interface Node {
  host: string;
  port: number;
}

export interface RedisTarget {
  topology: 'single' | 'sentinel' | 'cluster';
  nodes: Node[];
  /** Where the URL points, without its password. */
  address: string;
  options: RedisOptions;
}

const SHAPE = /^redis(s?)(?:\+(sentinel|cluster))?:\/\/(.*@)?([^/?@]*)(.*)$/i;

/**
 * Reads `redis://host/db`, `redis+sentinel://host,host/master/db` or `redis+cluster://host,host`.
 * `rediss` turns on TLS in each. Throws a TypeError that never quotes the URL.
 */
export function parseRedisUrl(redisUrl: string): RedisTarget {
  const [, secure, kind, credentials = '', hosts, rest = ''] = SHAPE.exec(redisUrl) ?? [];
  if (hosts === undefined) throw new TypeError('it must start with redis:// or rediss://');
  const topology = (kind?.toLowerCase() ?? 'single') as RedisTarget['topology'];
  const urls = hosts.split(',').map((host) => URL.parse(`redis://${credentials}${host || 'localhost'}${rest}`));
  const [url] = urls;
  if (!url || urls.includes(null)) throw new TypeError('its host or port cannot be read');

  const nodes = urls.map((node) => ({
    host: node?.hostname.replace(/^\[|\]$/g, '').toLowerCase() ?? '',
    port: Number(node?.port) || (topology === 'sentinel' ? 26379 : 6379),
  }));
  const path = url.pathname.split('/').filter(Boolean);
  const name = topology === 'sentinel' ? path.shift() : undefined;
  if (topology === 'sentinel' && !name)
    throw new TypeError('it must name the master, as in redis+sentinel://host/mymaster');
  const db = Number(path[0] ?? url.searchParams.get('db') ?? 0);
  if (!Number.isInteger(db) || db < 0) throw new TypeError('its path must be a database number');

  const options: RedisOptions = {
    db,
    username: decodeURIComponent(url.username) || undefined,
    password: decodeURIComponent(url.password) || url.searchParams.get('password') || undefined,
    family: Number(url.searchParams.get('family') ?? 0),
    ...(secure && { tls: {}, enableTLSForSentinelMode: true, sentinelTLS: {} }),
    ...(name && { name, sentinels: nodes, sentinelPassword: url.searchParams.get('sentinelPassword') ?? undefined }),
  };
  const address = [nodes.map(({ host, port }) => `${host}:${port}`).join(','), name, db].filter(
    (part) => part !== undefined,
  );
  return { topology, nodes, address: address.join('/'), options };
}

export function createRedisClient({ topology, nodes, options }: RedisTarget, extra: RedisOptions): RedisClient {
  if (topology === 'single') return new Redis({ ...nodes[0], ...options, ...extra });
  if (topology === 'sentinel') return new Redis({ ...options, ...extra, failoverDetector: true });
  // The cluster client queues commands on each node until that node's connection is up.
  const { enableOfflineQueue, lazyConnect, retryStrategy, ...perNode } = extra;
  return new Cluster(nodes, {
    enableOfflineQueue,
    lazyConnect,
    clusterRetryStrategy: retryStrategy,
    slotsRefreshInterval: 5_000,
    redisOptions: { ...options, ...perNode },
  });
}
