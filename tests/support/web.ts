import { createRouterClient, traverseContractProcedures } from '@orpc/server';
import { onTestFinished } from 'vitest';
import { serveApi, serveRpc, serveSignIn } from '@/lib/api/mounts';
import { finishSingleSignOn } from '@/lib/auth/sign-in';
import { router } from '@/lib/operations/router';
import { openWebRuntime } from '@/lib/runtime/web';
import { testOutbox } from './outbox';

export const PASSWORD = 'correct horse battery';
const SECRET = '0123456789abcdef0123456789abcdef';
export const ORIGIN = 'http://127.0.0.1:3000';

/** Every operation in the router, with its declared role and its HTTP route. */
export const operations = [];
traverseContractProcedures({ router, path: [] }, ({ contract: { '~orpc': definition }, path }) =>
  operations.push({ name: path.join('.'), role: definition.meta.role, route: definition.route }),
);

const mounts = [
  ['/api/auth/callback/oidc', finishSingleSignOn],
  ['/api/auth', serveSignIn],
  ['/api/rpc', serveRpc],
  ['/api/v1', serveApi],
];

/** An outbox with the web server's handlers in this process, which needs no build of the console. */
export async function testWeb(env = {}) {
  const t = await testOutbox({ env });
  const runtime = openWebRuntime({ OUTDECK_LOG_LEVEL: 'silent', OUTDECK_SECRET: SECRET, ...t.env });
  onTestFinished(() => runtime.fleet.close());

  /** A client that keeps its cookies. It is called with "METHOD /path", a body and more headers. */
  function client(defaultHeaders = {}) {
    const cookies = new Map();
    return async (line, body = undefined, extra = {}) => {
      const [method, path] = line.split(' ');
      const cookie = [...cookies].map((pair) => pair.join('=')).join('; ');
      const url = new URL(path, ORIGIN);
      const request = new Request(url, {
        method,
        headers: { host: url.host, ...(cookie && { cookie }), ...defaultHeaders, ...extra },
        body: body?.constructor === Object ? JSON.stringify(body) : body,
        duplex: 'half',
      });
      const response = await mounts.find(([prefix]) => url.pathname.startsWith(prefix))[1](runtime, request);
      for (const header of response.headers.getSetCookie()) cookies.set(...header.split(';')[0].split('='));
      const text = await response.text();
      const isJson = text && response.headers.get('content-type') === 'application/json';
      return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
    };
  }

  const actor = { kind: 'cli', name: 'setup', role: 'admin' };
  const access = createRouterClient(router, { context: { fleet: t.fleet, actor } });

  return {
    ...t,
    runtime,
    client,
    /** The operations, as the command line calls them. */
    access,
    /** A client that is signed in as a new person. */
    async person(role, email = `${role}@example.com`) {
      await access.people.create({ email, role });
      const browser = client();
      await browser('POST /api/auth/link', { secret: (await access.people.link({ email })).path.split('#')[1] });
      return browser;
    },
    /** A client with a new token. */
    async bearer(role) {
      return client({ authorization: `Bearer ${(await access.tokens.create({ name: role, role })).token}` });
    },
  };
}
