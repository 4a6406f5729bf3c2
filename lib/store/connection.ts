import type { PoolConfig } from 'pg';
import { parse, toClientConfig } from 'pg-connection-string';

const DEFAULT_POOL_SIZE = 10;
const DEFAULT_CONNECT_SECONDS = 5;

/** Reads a URL as Prisma users write it. Its `schema` names the application's schema and is ignored. */
export function poolConfig(databaseUrl: string): PoolConfig {
  const parsed = parse(databaseUrl, { useLibpqCompat: true });
  const config = toClientConfig(parsed);
  if (parsed.sslaccept === 'strict' && typeof config.ssl === 'object') config.ssl.rejectUnauthorized = true;
  // pg cannot fall back from TLS to plain text, which is all that "prefer" adds to "disable".
  if (parsed.sslmode === 'prefer') config.ssl = false;
  return {
    application_name: 'outdeck',
    ...config,
    // Applications set connection_limit=1 for serverless; the relay and the loops beside it need more.
    max: Math.max(DEFAULT_POOL_SIZE, Number(parsed.connection_limit) || 0),
    connectionTimeoutMillis: (Number(parsed.connect_timeout) || DEFAULT_CONNECT_SECONDS) * 1000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
}

/** Where a URL points, without its password. */
export function describeDatabase(databaseUrl: string): string {
  const { host, port, database } = parse(databaseUrl, { useLibpqCompat: true });
  return `${host || 'localhost'}:${port || 5432}/${database ?? ''}`;
}
