import { os } from '@orpc/server';
import { getIP, isAPIError } from 'better-auth/api';
import { z } from 'zod';
import { emailShape, localPath, MAX_PASSWORD_LENGTH, passwordShape } from '@/lib/domain/access';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { textShape } from '@/lib/domain/text';
import { claimFirstAdmin } from '@/lib/operations/people/create';
import { throttled } from '@/lib/operations/people/passwords';
import { requireCurrentSchema } from '@/lib/operations/schema';
import type { WebRuntime } from '@/lib/runtime/web';
import { readPasswordHash } from '@/lib/store/access/people';
import { takeLink } from '@/lib/store/access/secrets';
import { throwWithoutDetails, withAuth } from './authenticate';
import { SSO_PROVIDER } from './single-sign-on';

export interface SignInContext {
  runtime: WebRuntime;
  headers: Headers;
}

const secretInput = { secret: textShape(200).trim() };

/** The sign-in endpoints need no role. Each answers with the cookies that it sets. */
const publicEndpoint = os
  .$context<SignInContext>()
  .$route({ method: 'POST', outputStructure: 'detailed' })
  .use(async ({ context: { runtime }, next }) => {
    try {
      await requireCurrentSchema(runtime.fleet.home);
      return await next({ context: { home: runtime.fleet.home } });
    } catch (error) {
      return throwWithoutDetails(runtime, error);
    }
  });

function withCookies({ headers }: { headers: Headers }, body: object = {}): object {
  return { headers: { 'set-cookie': headers.getSetCookie() }, body };
}

async function startSession({ runtime, headers }: SignInContext, personId: string, body?: object): Promise<object> {
  return withCookies(
    await withAuth(runtime, headers, (auth) =>
      auth.api.startSession({ body: { personId }, headers, returnHeaders: true }),
    ),
    body,
  );
}

const password = publicEndpoint
  .route({ path: '/password' })
  .input(z.object({ email: emailShape, password: textShape(MAX_PASSWORD_LENGTH).min(1) }))
  .handler(async ({ input, context: { runtime, headers, home } }) => {
    const { fleet, settings } = runtime;
    const ipAddress = { trustedProxies: settings.OUTDECK_TRUSTED_PROXIES };
    const address = getIP(headers, { advanced: { ipAddress } }) ?? 'a trusted proxy';
    const last = await withAuth(runtime, headers, (auth) => auth.api.lastEmailHere({ headers }));
    try {
      return withCookies(
        await throttled(home, input.email, last.email === input.email ? 'own browser' : { address }, () =>
          withAuth(runtime, headers, (auth) => auth.api.signInEmail({ body: input, headers, returnHeaders: true })),
        ),
      );
    } catch (error) {
      if (!isAPIError(error) || error.statusCode >= 500) throw error;
      fleet.log.warn({ email: input.email, address }, 'a sign-in failed');
      throw new OutdeckError('UNAUTHORIZED', 'The e-mail address or the password is wrong.');
    }
  });

const link = publicEndpoint
  .route({ path: '/link' })
  .input(z.object(secretInput))
  .handler(async ({ input, context }) => {
    const personId = (await takeLink(context.home, 'person', input.secret))?.personId;
    if (!personId) throw new OutdeckError('UNAUTHORIZED', 'This link has been used or has expired.');
    const { fleet, settings } = context.runtime;
    // The demo prints a new link at each start.
    const hasOtherWayIn = settings.OUTDECK_OIDC_ISSUER || fleet.outboxes[0]?.demo;
    const needsPassword = !hasOtherWayIn && !(await readPasswordHash(context.home, { id: personId }));
    return startSession(context, personId, { needsPassword });
  });

const setup = publicEndpoint
  .route({ path: '/setup' })
  .input(z.object({ ...secretInput, email: emailShape, password: passwordShape }))
  .handler(async ({ input, context }) => startSession(context, (await claimFirstAdmin(context.home, input)).id));

const sso = publicEndpoint
  .route({ path: '/sso' })
  .input(z.object({ next: textShape(4_000).optional() }))
  .handler(async ({ input, context: { runtime, headers } }) => {
    const { OUTDECK_OIDC_ISSUER: issuer } = runtime.settings;
    if (!issuer) throw new OutdeckError('NOT_FOUND', 'Single sign-on is off. OUTDECK_OIDC_ISSUER turns it on.');
    const body = { provider: SSO_PROVIDER, callbackURL: localPath(input.next), errorCallbackURL: '/sign-in' };
    const started = await withAuth(
      runtime,
      headers,
      (auth) => auth.api.signInSocial({ body: { ...body, disableRedirect: true }, headers, returnHeaders: true }),
      { sso: true },
    ).catch((error: unknown) => {
      if (isOutdeckError(error)) throw error;
      throw new OutdeckError(
        'BAD_SETTING',
        `The identity provider at ${issuer} did not answer. Check that it runs and that OUTDECK_OIDC_ISSUER is right.`,
      );
    });
    return withCookies(started, { url: started.response.url });
  });

const signOut = publicEndpoint
  .route({ path: '/sign-out' })
  .handler(async ({ context: { runtime, headers } }) =>
    withCookies(await withAuth(runtime, headers, (auth) => auth.api.signOut({ headers, returnHeaders: true }))),
  );

/** Mounted at /api/auth. better-auth's own endpoints, sign-up among them, have no URL but the callback below. */
export const signInRouter = { password, link, setup, sso, signOut };

/** Where the identity provider sends the browser back to. */
export async function finishSingleSignOn(runtime: WebRuntime, request: Request): Promise<Response> {
  const response = await withAuth(runtime, request.headers, (auth) => auth.handler(request), { sso: true }).catch(
    (error: unknown) => throwWithoutDetails(runtime, error),
  );
  const [page, query] = response.headers.get('location')?.split('?') ?? [];
  const { error, error_description } = Object.fromEntries(new URLSearchParams(query));
  if (page === '/sign-in' && error) runtime.fleet.log.warn({ error, error_description }, 'a single sign-on failed');
  return response;
}
