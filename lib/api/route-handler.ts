import { connection } from 'next/server';
import { authenticate } from '@/lib/auth/authenticate';
import { refuseCrossSite } from '@/lib/auth/request';
import type { OperationContext } from '@/lib/operations/operation';
import { webRuntime } from '@/lib/runtime/web';
import { errorResponse } from './errors';
import type { Serve } from './mounts';

type RouteHandler = (request: Request) => Promise<Response>;

/** A Next.js route handler that runs only on request, never in the build, and fails in the API's error shape. */
export function routeHandler(serve: Serve): RouteHandler {
  return async (request) => {
    await connection();
    const runtime = webRuntime();
    return serve(runtime, request).catch((error: unknown) => errorResponse(error, runtime.fleet.log));
  };
}

/** A route handler for callers with a cookie or a token. Pass `context` on to oRPC's `call`, which checks the role. */
export function signedInHandler(
  serve: (context: OperationContext, request: Request) => Promise<Response>,
): RouteHandler {
  return routeHandler(async (runtime, request) => {
    refuseCrossSite(runtime.settings, request);
    return serve({ fleet: runtime.fleet, actor: await authenticate(runtime, request.headers) }, request);
  });
}
