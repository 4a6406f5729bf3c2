import { OpenAPIHandler } from '@orpc/openapi/fetch';
import { StandardOpenAPIMatcher } from '@orpc/openapi/standard';
import type { AnyProcedure, AnyRouter, Context, HTTPPath } from '@orpc/server';
import { RPCHandler } from '@orpc/server/fetch';
import { type StandardHandlerOptions, type StandardMatcher, StandardRPCMatcher } from '@orpc/server/standard';
import { experimental_ZodSmartCoercionPlugin as ZodCoercionPlugin } from '@orpc/zod/zod4';
import { refuseCrossSite } from '@/lib/auth/request';
import { OutdeckError } from '@/lib/domain/errors';
import { likelyMeant } from '@/lib/domain/input-problems';
import type { WebRuntime } from '@/lib/runtime/web';
import { errorBody, errorHeaders, noSuchPath, toApiError } from './errors';
import { MAX_BODY_BYTES, MAX_PAYLOAD_BODY_BYTES, readJsonBody, refuseDeepQuery } from './limits';

const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'];

export interface Mount {
  prefix: HTTPPath;
  router: AnyRouter;
  /** oRPC's own protocol, which the console's typed client speaks, or plain JSON as OpenAPI describes it. */
  protocol: 'rpc' | 'openapi';
  /** Makes the procedures' context, or refuses the caller. It runs before the body is read. */
  admit(runtime: WebRuntime, request: Request): Promise<Context>;
}

export type Serve = (runtime: WebRuntime, request: Request) => Promise<Response>;

interface Arrival {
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

/** A mistyped `dryRun` that was ignored would make a rehearsal the real thing. */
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

async function readInput(raw: Request, url: URL, procedure: AnyProcedure): Promise<unknown> {
  const fields = inputFields(procedure);
  refuseDeepQuery(url);
  const body = await readJsonBody(raw, fields.includes('payload') ? MAX_PAYLOAD_BODY_BYTES : MAX_BODY_BYTES);
  if (body !== undefined && (typeof body !== 'object' || body === null || Array.isArray(body)))
    throw new OutdeckError('BAD_INPUT', 'The body must be a JSON object.');
  const inQuery = [...url.searchParams.keys()];
  const misplaced = raw.method === 'GET' ? undefined : inQuery.find((name) => likelyMeant(name, fields));
  if (misplaced) throw new OutdeckError('BAD_INPUT', `Send "${misplaced}" in the JSON body, not in the query string.`);
  refuseMistypedFields([...Object.keys(body ?? {}), ...inQuery.map((name) => name.replace(/\[.*/s, ''))], fields);
  return body;
}

/** Serves a router behind the checks that every request gets: its site, its caller, its path, its size. */
export function mount({ prefix, router, protocol, admit }: Mount): Serve {
  const matcher = protocol === 'rpc' ? new StandardRPCMatcher() : new StandardOpenAPIMatcher();
  matcher.init(router);

  const interceptors: StandardHandlerOptions<Arrival>['interceptors'] = [
    async ({ next, request, context: arrival }) => {
      const { runtime, raw } = arrival;
      try {
        refuseCrossSite(runtime.settings, raw);
        const context = await admit(runtime, raw);
        if (protocol === 'rpc' && raw.method !== 'POST')
          throw new OutdeckError('METHOD_NOT_ALLOWED', 'This path takes POST.', { allow: ['POST'] });
        const method = raw.method === 'HEAD' ? 'GET' : raw.method;
        const path = request.url.pathname.slice(prefix.length + 1).replace(/\/$/, '');
        const body = await readInput(raw, request.url, await findProcedure(matcher, method, `/${path}`));
        const admitted = {
          ...request,
          method,
          url: withoutBlanks(request.url),
          body: async () => body ?? (protocol === 'openapi' ? {} : undefined),
        };
        return await next({ prefix, request: admitted, context: { ...arrival, ...context } });
      } catch (thrown) {
        const error = toApiError(thrown, runtime.fleet.log);
        Object.assign(arrival.responseHeaders, errorHeaders(error.status, error.data));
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
