import type { BetterAuthPlugin } from 'better-auth';
import { createAuthEndpoint, createAuthMiddleware } from 'better-auth/api';

const COOKIE = 'known_browser';
const YEAR_SECONDS = 365 * 86_400;

/** Remembers who last signed in with a browser, so that a stranger's guesses cannot lock them out of it. */
export const knownBrowsers = {
  id: 'known-browsers',
  hooks: {
    after: [
      {
        matcher: ({ context }) => Boolean(context.newSession),
        handler: createAuthMiddleware(async (endpoint) => {
          const { newSession, createAuthCookie, secret } = endpoint.context;
          const { name, attributes } = createAuthCookie(COOKIE, { maxAge: YEAR_SECONDS });
          if (newSession) await endpoint.setSignedCookie(name, newSession.user.email, secret, attributes);
        }),
      },
    ],
  },
  endpoints: {
    lastEmailHere: createAuthEndpoint.serverOnly({ method: 'GET' }, async (endpoint) => {
      const { createAuthCookie, secret } = endpoint.context;
      return { email: await endpoint.getSignedCookie(createAuthCookie(COOKIE).name, secret) };
    }),
  },
} satisfies BetterAuthPlugin;
