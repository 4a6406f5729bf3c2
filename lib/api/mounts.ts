import { OpenAPIHandler } from '@orpc/openapi/fetch';
import { StandardOpenAPIMatcher } from '@orpc/openapi/standard';
import type { AnyProcedure, AnyRouter, Context, HTTPPath } from '@orpc/server';
import { RPCHandler } from '@orpc/server/fetch';
import { type StandardHandlerOptions, type StandardMatcher, StandardRPCMatcher } from '@orpc/server/standard';
import { experimental_ZodSmartCoercionPlugin as ZodCoercionPlugin } from '@orpc/zod/zod4';
import { authenticate } from '@/lib/auth/authenticate';
import { refuseCrossSite } from '@/lib/auth/request';
import { type SignInContext, signInRouter } from '@/lib/auth/sign-in';
import { hasRole } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { likelyMeant } from '@/lib/domain/input-problems';
import { oneAtATime } from '@/lib/domain/one-at-a-time';
import type { OperationContext } from '@/lib/operations/operation';
import { router } from '@/lib/operations/router';
import type { WebRuntime } from '@/lib/runtime/web';
import { errorBody, errorHeaders, noSuchPath, toApiError } from './errors';
import { MAX_BODY_BYTES, MAX_PAYLOAD_BODY_BYTES, parseBody, readBody, refuseDeepQuery } from './limits';

const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'];
const PROMPT_BODY_MS = 10;

interface Mount {
  prefix: HTTPPath;
  router: AnyRouter;
  /** oRPC's own protocol, which the console's typed client speaks, or plain JSON as OpenAPI describes it. */
  protocol: 'rpc' | 'openapi';
  /** Makes the procedures' context, or refuses the caller. It runs before the body is read. */
  admit(runtime: WebRuntime, request: Request): Promise<Context>;
}

export type Serve = (runtime: WebRuntime, request: Request) => Promise<Response>;

interface RequestContext {
  runtime: WebRuntime;
  raw: Request;
  responseHeaders: Record<string, string>;
}

function inputFields(procedure: AnyProcedure): string[] {
  return Object.keys(procedure['~orpc'].inputSchema?.shape ?? {});
}

async function findProcedure(matcher: StandardMatcher, method: string, path: HTTPPath): Promise<AnyProcedure> {
  const match = await matcher.match(method, path);
  if (match) return match.procedure;
  const others = await Promise.all(METHODS.map((other) => matcher.match(other, path)));
  const allow = METHODS.filter((_, index) => others[index]);
  if (allow.length > 0)
    throw new OutdeckError('METHOD_NOT_ALLOWED', `This path takes ${allow.join(' or ')}, not ${method}.`, { allow });
  throw noSuchPath();
}

/** If a mistyped `dryRun` were ignored, the change would really be made. */
function refuseMistypedFields(given: string[], known: string[]): void {
  for (const name of given.filter((name) => !known.includes(name)).slice(0, 100)) {
    const meant = likelyMeant(name, known);
    if (meant) throw new OutdeckError('BAD_INPUT', `There is no field "${name}". Did you mean "${meant}"?`);
  }
}

/** `?limit=` is how forms and templates leave a parameter out. */
function withoutBlanks(url: URL): URL {
  const given = [...url.searchParams].filter(([, value]) => value !== '');
  return new URL(`?${new URLSearchParams(given)}`, url);
}

/** Nothing is read from a caller whose role the operation is about to refuse. */
async function readBodyFor(procedure: AnyProcedure, raw: Request, { actor }: Context): Promise<Buffer> {
  if (actor && !hasRole(actor, procedure['~orpc'].meta.role)) return Buffer.alloc(0);
  return readBody(raw, inputFields(procedure).includes('payload') ? MAX_PAYLOAD_BODY_BYTES : MAX_BODY_BYTES);
}

/** A large body is copied several times on its way to Postgres, and the heap has room for only a few of them. */
const whenFree = oneAtATime();

function parseInput(raw: Request, url: URL, procedure: AnyProcedure, bytes: Buffer): unknown {
  const fields = inputFields(procedure);
  refuseDeepQuery(url);
  const body = parseBody(bytes);
  if (body !== undefined && (typeof body !== 'object' || body === null || Array.isArray(body)))
    throw new OutdeckError('BAD_INPUT', 'The body must be a JSON object.');
  const inQuery = [...url.searchParams.keys()];
  const misplaced = raw.method === 'GET' ? undefined : inQuery.find((name) => likelyMeant(name, fields));
  if (misplaced) throw new OutdeckError('BAD_INPUT', `Send "${misplaced}" in the JSON body, not in the query string.`);
  refuseMistypedFields([...Object.keys(body ?? {}), ...inQuery.map((name) => name.replace(/\[.*/s, ''))], fields);
  return body;
}

/** Serves a router behind the checks that every request gets: its site, its caller, its path, its size. */
function mount({ prefix, router, protocol, admit }: Mount): Serve {
  const matcher = protocol === 'rpc' ? new StandardRPCMatcher() : new StandardOpenAPIMatcher();
  matcher.init(router);

  const interceptors: StandardHandlerOptions<RequestContext>['interceptors'] = [
    async ({ next, request, context: incoming }) => {
      const { runtime, raw } = incoming;
      try {
        refuseCrossSite(runtime.settings, raw);
        let context = await admit(runtime, raw);
        if (protocol === 'rpc' && raw.method !== 'POST')
          throw new OutdeckError('METHOD_NOT_ALLOWED', 'This path takes POST.', { allow: ['POST'] });
        const method = raw.method === 'HEAD' ? 'GET' : raw.method;
        const path = request.url.pathname.slice(prefix.length + 1).replace(/\/$/, '');
        const procedure = await findProcedure(matcher, method, `/${path}`);
        const admittedAt = performance.now();
        const bytes = await readBodyFor(procedure, raw, context);
        const run = async (): ReturnType<typeof next> => {
          // A caller can hold a body back for minutes, and may have lost their access by then.
          if (bytes.length > 0 && performance.now() - admittedAt > PROMPT_BODY_MS) context = await admit(runtime, raw);
          const body = parseInput(raw, request.url, procedure, bytes) ?? (protocol === 'openapi' ? {} : undefined);
          const admitted = { ...request, method, url: withoutBlanks(request.url), body: async () => body };
          return next({ prefix, request: admitted, context: { ...incoming, ...context } });
        };
        return await (bytes.length > MAX_BODY_BYTES ? whenFree(run) : run());
      } catch (thrown) {
        const error = toApiError(thrown, runtime.fleet.log);
        Object.assign(incoming.responseHeaders, errorHeaders(error.status, error.data));
        throw error;
      }
    },
  ];
  const handler =
    protocol === 'rpc'
      ? new RPCHandler(router, { interceptors })
      : new OpenAPIHandler(router, {
          interceptors,
          plugins: [new ZodCoercionPlugin()],
          customErrorResponseBodyEncoder: errorBody,
        });

  return async (runtime, raw) => {
    const responseHeaders = { 'cache-control': 'no-store' };
    const { response = new Response(null, { status: 404 }) } = await handler.handle(raw, {
      context: { runtime, raw, responseHeaders },
    });
    for (const [name, value] of Object.entries(responseHeaders)) response.headers.set(name, value);
    return response;
  };
}

async function admit(runtime: WebRuntime, request: Request): Promise<OperationContext> {
  return { fleet: runtime.fleet, actor: await authenticate(runtime, request.headers) };
}

export const serveRpc = mount({ prefix: '/api/rpc', router, protocol: 'rpc', admit });
export const serveApi = mount({ prefix: '/api/v1', router, protocol: 'openapi', admit });

export const serveSignIn = mount({
  prefix: '/api/auth',
  router: signInRouter,
  protocol: 'openapi',
  admit: async (runtime, { headers }): Promise<SignInContext> => ({ runtime, headers }),
});
