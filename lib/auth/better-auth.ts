import { createHash } from 'node:crypto';
import { type BetterAuthPlugin, betterAuth } from 'better-auth';
import { prismaAdapter } from 'better-auth/adapters/prisma';
import { APIError, createAuthEndpoint, createAuthMiddleware } from 'better-auth/api';
import { setSessionCookie } from 'better-auth/cookies';
import { z } from 'zod';
import { consoleUrl } from '@/lib/runtime/settings/web';
import type { WebRuntime } from '@/lib/runtime/web';
import { recordSignIn } from '@/lib/store/access/people';
import { isHttps } from './request';
import { singleSignOn } from './single-sign-on';

const COOKIE = 'known_browser';
const YEAR_SECONDS = 365 * 86_400;

/** Remembers who last signed in with a browser, so that a stranger's guesses cannot lock them out of it. */
const knownBrowsers = {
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

/** Starts a session for a person whose one-time link has been checked. Only the server can call it. */
const linkSessions = {
  id: 'link-sessions',
  endpoints: {
    startSession: createAuthEndpoint.serverOnly(
      { method: 'POST', body: z.object({ personId: z.string() }) },
      async (endpoint) => {
        const user = await endpoint.context.internalAdapter.findUserById(endpoint.body.personId);
        if (!user) throw new APIError('UNAUTHORIZED');
        const session = await endpoint.context.internalAdapter.createSession(user.id);
        await setSessionCookie(endpoint, { session, user });
      },
    ),
  },
} satisfies BetterAuthPlugin;

async function createAuth({ fleet, settings }: WebRuntime, { secure, sso }: { secure: boolean; sso: boolean }) {
  // Browsers share cookies between the ports of a host, so each installation names its own.
  const installation = createHash('sha256').update(`cookie:${settings.OUTDECK_SECRET}`).digest('hex').slice(0, 6);
  return betterAuth({
    baseURL: consoleUrl(settings),
    secret: settings.OUTDECK_SECRET,
    database: prismaAdapter(await fleet.home.prisma(), { provider: 'postgresql' }),
    telemetry: { enabled: false },
    // Attempts are throttled in lib/operations/people/passwords.ts, per account as well as per address.
    rateLimit: { enabled: false },
    emailAndPassword: { enabled: true, disableSignUp: true },
    user: {
      modelName: 'person',
      additionalFields: { role: { type: 'string', input: false } },
      validateUserInfo: ({ user }) => (user.emailVerified ? undefined : { error: 'email_not_verified' }),
    },
    account: { encryptOAuthTokens: true, updateAccountOnSignIn: false },
    session: { expiresIn: Math.round(settings.OUTDECK_SESSION_LENGTH / 1000), disableSessionRefresh: true },
    databaseHooks: { session: { create: { after: ({ userId }) => recordSignIn(fleet.home, userId) } } },
    onAPIError: { errorURL: '/sign-in' },
    logger: {
      level: 'error',
      log: (_level, message, cause) => fleet.log.warn(cause === undefined ? {} : { err: cause }, `sign-in: ${message}`),
    },
    advanced: {
      useSecureCookies: secure,
      cookiePrefix: `outdeck-${installation}`,
      ipAddress: { trustedProxies: settings.OUTDECK_TRUSTED_PROXIES },
    },
    plugins: sso ? [linkSessions, knownBrowsers, singleSignOn(settings, fleet.log)] : [linkSessions, knownBrowsers],
  });
}

export type Auth = Awaited<ReturnType<typeof createAuth>>;

const instances = new WeakMap<WebRuntime, Record<string, Promise<Auth>>>();

/**
 * better-auth decides on a cookie's `Secure` flag when it starts, so HTTP and HTTPS each get an instance. Single
 * sign-on gets its own too: its start waits for the identity provider, which must not delay other ways to sign in.
 */
export function authFor(runtime: WebRuntime, headers: Headers, { sso = false } = {}): Promise<Auth> {
  const secure = isHttps(runtime.settings, headers);
  const made = instances.get(runtime) ?? {};
  const key = `${secure} ${sso}`;
  made[key] ??= createAuth(runtime, { secure, sso });
  instances.set(runtime, made);
  return made[key];
}
