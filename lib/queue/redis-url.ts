import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { unescape as decode } from 'node:querystring';
import type { ConnectionOptions } from 'node:tls';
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

/** The password runs to the last @, so one that was pasted with its / ? or # unescaped still works. */
const SHAPE = /^redis(s?)(?:\+(sentinel|cluster))?:\/\/(?:([^:]*)(?::(.*))?@)?([^/?@]*)([^@]*)$/i;

/**
 * Reads `redis://host/db`, `redis+sentinel://host,host/master/db` or `redis+cluster://host,host`.
 * `rediss` turns on TLS in each. Throws an error that never quotes the URL.
 */
export function parseRedisUrl(redisUrl: string): RedisTarget {
  const [, secure, kind, username = '', password = '', hosts, rest = ''] = SHAPE.exec(redisUrl) ?? [];
  if (hosts === undefined) throw new TypeError('it must start with redis:// or rediss://');
  const topology = (kind?.toLowerCase() ?? 'single') as RedisTarget['topology'];
  const nodes = hosts.split(',').map((host) => readNode(host, topology === 'sentinel' ? 26379 : 6379));
  if (topology === 'single' && nodes.length > 1) {
    throw new TypeError('a list of hosts needs redis+sentinel:// or redis+cluster://');
  }

  const { pathname, searchParams: parameters } = new URL(`redis://host${rest}`);
  const path = pathname.split('/').filter(Boolean);
  const name = topology === 'sentinel' ? decode(path.shift() ?? '') : undefined;
  if (name === '') throw new TypeError('it must name the master, as in redis+sentinel://host/mymaster');
  const db = Number(path[0] ?? parameters.get('db') ?? 0);
  if (!Number.isInteger(db) || db < 0) throw new TypeError('its path must be a database number');
  if (topology === 'cluster' && db !== 0) throw new TypeError('Redis Cluster has only database 0');
  if (!secure && [...parameters.keys()].some((parameter) => parameter.startsWith('ssl_'))) {
    throw new TypeError('its ssl_ parameters need TLS, so start it with rediss');
  }

  const tls = secure ? readTls(parameters, topology === 'single' ? nodes[0] : undefined) : undefined;
  const options: RedisOptions = {
    db,
    username: decode(username) || undefined,
    password: decode(password) || parameters.get('password') || undefined,
    family: Number(parameters.get('family') ?? 0),
    tls,
    ...(name && {
      name,
      sentinels: nodes,
      sentinelUsername: parameters.get('sentinelUsername') ?? undefined,
      sentinelPassword: parameters.get('sentinelPassword') ?? undefined,
      enableTLSForSentinelMode: Boolean(tls),
      sentinelTLS: tls,
    }),
  };
  const address = [nodes.map(({ host, port }) => `${host}:${port}`).join(','), name, db].filter(
    (part) => part !== undefined,
  );
  return { topology, nodes, address: address.join('/'), options };
}

function readNode(hostAndPort: string, defaultPort: number): Node {
  const url = URL.parse(`redis://${hostAndPort.trim() || 'localhost'}`);
  if (!url) throw new TypeError('its host or port cannot be read');
  return { host: url.hostname.replace(/^\[|\]$/g, '').toLowerCase(), port: Number(url.port) || defaultPort };
}

/** The parameters have redis-py's names, so one URL can serve both. */
function readTls(parameters: URLSearchParams, onlyNode: Node | undefined): ConnectionOptions {
  const file = (parameter: string): Buffer | undefined => {
    const path = parameters.get(parameter);
    return path ? readFileSync(path) : undefined;
  };
  // Node sends no server name unless told to, and hosted Redis routes by it.
  const servername = parameters.get('ssl_servername') ?? (onlyNode && !isIP(onlyNode.host) ? onlyNode.host : undefined);
  return {
    ca: file('ssl_ca_certs'),
    cert: file('ssl_certfile'),
    key: file('ssl_keyfile'),
    servername,
    rejectUnauthorized: !/^(cert_)?none$/i.test(parameters.get('ssl_cert_reqs') ?? ''),
  };
}

export function createRedisClient({ topology, nodes, options }: RedisTarget, extra: RedisOptions): RedisClient {
  if (topology === 'single') return new Redis({ ...nodes[0], ...options, ...extra });
  if (topology === 'sentinel') {
    // Without a timeout, one frozen sentinel keeps the client from ever asking the others.
    return new Redis({ ...options, ...extra, failoverDetector: true, sentinelCommandTimeout: 1_000 });
  }
  // The cluster client queues commands on each node until that node's connection is up.
  const { enableOfflineQueue, lazyConnect, retryStrategy, ...perNode } = extra;
  return new Cluster(nodes, {
    enableOfflineQueue,
    lazyConnect,
    clusterRetryStrategy: retryStrategy,
    slotsRefreshInterval: 5_000,
    // By default it swaps host names for addresses, which certificates seldom list.
    dnsLookup: (host, resolved) => resolved(null, host),
    redisOptions: { ...options, ...perNode },
  });
}
