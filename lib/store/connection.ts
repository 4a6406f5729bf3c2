import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { PoolConfig } from 'pg';
import { parseIntoClientConfig } from 'pg-connection-string';
import { socketWith } from './handshake';

const DEFAULT_POOL_SIZE = 10;
const DEFAULT_CONNECT_SECONDS = 5;
const SSL_MODES = ['disable', 'allow', 'prefer', 'no-verify', 'require', 'verify-ca', 'verify-full'];
const THIS_MACHINE = /^(localhost$|127\.[\d.]+$|\[?::1\]?$|\/)/i;

/** Reads a URL as Prisma or libpq users write it. Its `schema` names the application's schema and is ignored. */
export function poolConfig(databaseUrl: string, onSocket?: (socket: Socket) => void): PoolConfig {
  const [location = '', query] = databaseUrl.split(/\?(.*)/s);
  const parameters = new URLSearchParams(query);
  // pg would read the TLS parameters in a way that is neither Prisma's nor libpq's.
  const others = new URLSearchParams([...parameters].filter(([name]) => !/^ssl(?!negotiation)/.test(name)));
  const config = parseIntoClientConfig(`${location}?${others}`);
  const needsBinding = requiresChannelBinding(parameters);
  const host = config.host || process.env.PGHOST;
  const mode = sslMode(parameters, host, needsBinding);
  if (needsBinding && mode === 'disable')
    throw new TypeError('channel_binding=require needs TLS, which sslmode=disable turns off');
  return {
    application_name: 'outdeck',
    ...config,
    ssl: readTls(parameters, mode, host),
    enableChannelBinding: needsBinding,
    stream: socketWith({ mayFallBack: mode === 'prefer', needsBinding }, onSocket),
    // Applications set connection_limit=1 for serverless; the relay and the loops beside it need more.
    max: Math.max(DEFAULT_POOL_SIZE, Number(parameters.get('connection_limit')) || 0),
    connectionTimeoutMillis: (Number(parameters.get('connect_timeout')) || DEFAULT_CONNECT_SECONDS) * 1000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
}

function requiresChannelBinding(parameters: URLSearchParams): boolean {
  const choice = (parameters.get('channel_binding') || process.env.PGCHANNELBINDING || 'prefer').toLowerCase();
  if (['disable', 'prefer', 'require'].includes(choice)) return choice === 'require';
  throw new TypeError('channel_binding must be one of disable, prefer, require');
}

function readTls(parameters: URLSearchParams, mode: string, host: string | undefined): ConnectionOptions | false {
  if (mode === 'disable') return false;

  const file = (name: string): Buffer | undefined => {
    const path = parameters.get(name);
    return path && path !== 'system' ? readFileSync(path) : undefined;
  };
  // To libpq, sslcert is the client's certificate and comes with sslkey. To Prisma it is the server's authority.
  const key = file('sslkey');
  const ca = file('sslrootcert') ?? (key ? undefined : file('sslcert'));
  if (mode === 'verify-ca' && !ca) throw new TypeError('sslmode=verify-ca needs sslrootcert');
  const accept = parameters.get('sslaccept');
  const checksName = mode === 'verify-full' || accept === 'strict' || parameters.get('sslrootcert') === 'system';
  const checksNothing =
    mode === 'no-verify' || mode === 'prefer' || (mode === 'require' && (!ca || accept === 'accept_invalid_certs'));
  return {
    ca,
    key,
    cert: key && file('sslcert'),
    pfx: file('sslidentity'),
    passphrase: parameters.get('sslpassword') ?? undefined,
    // pg names no host when it is an address, and Node then checks the certificate against "localhost".
    host,
    rejectUnauthorized: checksName || !checksNothing,
    ...(!checksName && { checkServerIdentity: () => undefined }),
  };
}

function sslMode(parameters: URLSearchParams, host: string | undefined, needsBinding: boolean): string {
  // Some drivers write the mode as ssl=require.
  const ssl = parameters.get('ssl')?.toLowerCase() ?? '';
  const mode = parameters.get('sslmode')?.toLowerCase() || SSL_MODES.find((known) => known === ssl);
  if (mode && !SSL_MODES.includes(mode)) throw new TypeError(`sslmode must be one of ${SSL_MODES.join(', ')}`);
  if (mode && mode !== 'allow' && mode !== 'prefer') return mode;
  if (['true', '1'].includes(ssl)) return 'verify-full';
  const wish = mode ?? (['false', '0'].includes(ssl) ? 'disable' : (process.env.PGSSLMODE ?? ''));
  const namesCertificates = ['sslrootcert', 'sslcert', 'sslidentity', 'sslaccept'].some((name) => parameters.has(name));
  if (namesCertificates) return wish.startsWith('verify-') ? wish : 'require';
  // Only PGSSLMODE can still say one of these. They are read as pg reads them, which is stricter than libpq.
  if (/^(require|verify-)/.test(wish)) return 'verify-full';
  if (wish === 'disable' || wish === 'no-verify') return wish;
  if (needsBinding || parameters.get('sslnegotiation') === 'direct') return 'require';
  // Traffic that stays on this machine gains nothing from TLS.
  return wish !== 'allow' && host && !THIS_MACHINE.test(host) ? 'prefer' : 'disable';
}

/** Where a URL points, without its password. */
export function describeDatabase(databaseUrl: string): string {
  const { host, port, database } = poolConfig(databaseUrl);
  return `${host || 'localhost'}:${port || 5432}/${database ?? ''}`;
}
