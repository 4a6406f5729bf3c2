import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import next from 'next';
import { parseAndValidateFlightRouterState } from 'next/dist/server/app-render/parse-and-validate-flight-router-state.js';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import type { WebSettings } from '@/lib/runtime/settings/web';
import type { WebRuntime } from '@/lib/runtime/web';
import { errorResponse } from './errors';

const PAGE_METHODS = ['GET', 'HEAD'];
const API_METHODS = [...PAGE_METHODS, 'POST', 'PUT', 'PATCH', 'DELETE'];

function refuseUnreadable(message: string, read: () => unknown): void {
  try {
    read();
  } catch {
    throw new OutdeckError('BAD_INPUT', message);
  }
}

/** Refuses the requests that Next.js would answer with a 500, or with no error body, before any handler saw them. */
function refuseMalformed({ method = '', url = '', headers }: IncomingMessage): void {
  const [path = ''] = url.split('?', 1);
  const allow = /^\/api(\/|$)/.test(path) ? API_METHODS : PAGE_METHODS;
  if (!allow.includes(method))
    throw new OutdeckError('METHOD_NOT_ALLOWED', `This path does not take ${method}.`, { allow });
  refuseUnreadable('The path is not valid percent-encoded UTF-8. Write a % as %25.', () => decodeURIComponent(path));
  refuseUnreadable('The header Next-Router-State-Tree is not valid.', () =>
    parseAndValidateFlightRouterState(headers['next-router-state-tree']),
  );
}

const STOP_DEADLINE_MS = 5_000;

/** On every response. Pages replace the policy with their own, in proxy.ts. */
const SECURITY_HEADERS = new Map([
  ['content-security-policy', "default-src 'none'; frame-ancestors 'none'"],
  ['cross-origin-opener-policy', 'same-origin'],
  ['cross-origin-resource-policy', 'same-origin'],
  ['referrer-policy', 'same-origin'],
  ['x-content-type-options', 'nosniff'],
  ['x-frame-options', 'DENY'],
  // Browsers heed this only over HTTPS.
  ['strict-transport-security', 'max-age=15552000'],
]);

/** Next.js passes on any X-Forwarded-For that a client sends, so the socket's real address is put at its end. */
function stampAddress(settings: WebSettings, request: IncomingMessage): void {
  const claimed = settings.OUTDECK_TRUSTED_PROXIES && request.headers['x-forwarded-for'];
  request.headers['x-forwarded-for'] = [claimed, request.socket.remoteAddress].filter(Boolean).join(', ');
}

async function answerWith(answer: Response, response: ServerResponse): Promise<void> {
  const body = await answer.text();
  if (response.headersSent) response.destroy();
  else response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(body);
}

async function listen(server: Server, { HOST, PORT }: WebSettings): Promise<void> {
  await once(server.listen(PORT, HOST), 'listening').catch((error: NodeJS.ErrnoException) => {
    const problems: Record<string, string> = {
      EADDRINUSE: `Port ${PORT} is taken. Stop the program that uses it, or set PORT to another.`,
      EACCES: `This user may not listen on port ${PORT}. Set PORT to 1024 or above.`,
    };
    const other = `Cannot listen on ${HOST}: ${describeError(error)}. Set HOST to an address of this machine, or to 0.0.0.0.`;
    throw new OutdeckError('BAD_SETTING', problems[error.code ?? ''] ?? other);
  });
}

interface WebServer {
  /** Lets requests under way finish, up to a deadline. */
  stop(): Promise<void>;
}

/** Serves the production build in `directory`. Its pages use the runtime that this process opened. */
export async function startWebServer({ fleet, settings }: WebRuntime, directory: string): Promise<WebServer> {
  const server = createServer();
  // Next.js would put its WebSocket handler on the first server it meets, and only development needs one.
  const app = next({ dir: directory, hostname: settings.HOST, port: settings.PORT, httpServer: createServer() });
  await app.prepare().catch((error: unknown) => {
    throw new OutdeckError(
      'SETUP_FAILED',
      `The console cannot start. In a checkout, run: npm run build\n${describeError(error)}`,
    );
  });
  const handle = app.getRequestHandler();
  const underWay = new Set<ServerResponse>();
  server.on('request', async (request: IncomingMessage, response: ServerResponse) => {
    underWay.add(response.once('close', () => underWay.delete(response)));
    stampAddress(settings, request);
    response.setHeaders(SECURITY_HEADERS);
    try {
      refuseMalformed(request);
      await handle(request, response);
    } catch (error) {
      await answerWith(errorResponse(error, fleet.log), response);
    }
  });
  // Longer than the 60 s after which load balancers drop an idle connection, so that they close it first.
  server.keepAliveTimeout = 65_000;
  await listen(server, settings);

  return {
    async stop() {
      server.close();
      // Closing alone would wait for the connections that browsers open ahead of time and never use.
      const signal = AbortSignal.timeout(STOP_DEADLINE_MS);
      await Promise.allSettled([...underWay].map((response) => once(response, 'close', { signal })));
      server.closeAllConnections();
      await app.close();
    },
  };
}
