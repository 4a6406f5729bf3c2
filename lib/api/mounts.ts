import { authenticate } from '@/lib/auth/authenticate';
import { type SignInContext, signInRouter } from '@/lib/auth/sign-in';
import type { OperationContext } from '@/lib/operations/operation';
import { router } from '@/lib/operations/router';
import type { WebRuntime } from '@/lib/runtime/web';
import { mount } from './mount';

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
