import { type SignInContext, signInRouter } from '@/lib/auth/sign-in';
import { mount } from './mount';

export const serveSignIn = mount({
  prefix: '/api/auth',
  router: signInRouter,
  protocol: 'openapi',
  admit: async (runtime, { headers }): Promise<SignInContext> => ({ runtime, headers }),
});
