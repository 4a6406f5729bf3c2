import { type OAuth2Tokens, validateAuthorizationCode } from 'better-auth/oauth2';
import { genericOAuth } from 'better-auth/plugins/generic-oauth';
import { z } from 'zod';
import type { Log } from '@/lib/domain/log';
import type { WebSettings } from '@/lib/runtime/settings/web';

export const SSO_PROVIDER = 'oidc';
const TIMEOUT_MS = 10_000;

const discoveryShape = z.object({
  token_endpoint: z.url(),
  userinfo_endpoint: z.url().optional(),
  token_endpoint_auth_methods_supported: z.array(z.string()).default([]),
});
type Discovery = z.output<typeof discoveryShape>;

/** Some providers write a boolean claim as text or as a number. */
const flag = z.unknown().transform((value) => /^(true|1)$/i.test(String(value)));

const claimsShape = z.object({
  sub: z.coerce.string(),
  email: z.string().nullish(),
  email_verified: flag.optional(),
  // Entra ID never sends email_verified. This optional claim says that the owner of the domain vouches for the address.
  xms_edov: flag.optional(),
  // Entra ID sends no email for an account without a mailbox. Its sign-in name has the form of an address.
  preferred_username: z.string().nullish(),
});
type Claims = z.output<typeof claimsShape>;

async function fetchJson(url: string, headers?: Record<string, string>): Promise<unknown> {
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`${url} answered with status ${response.status}.`);
  return response.json();
}

/**
 * Trades the code for tokens. A client is registered to send its secret either in the body or in a header, and
 * discovery does not say which. So if the provider refuses the client in one way, the other is tried.
 */
async function exchangeCode(
  discovery: Discovery,
  grant: { code: string; redirectURI: string; codeVerifier?: string | undefined },
  options: { clientId: string; clientSecret: string | undefined },
): Promise<OAuth2Tokens> {
  const exchange = (authentication: 'post' | 'basic'): Promise<OAuth2Tokens> =>
    validateAuthorizationCode({ ...grant, options, authentication, tokenEndpoint: discovery.token_endpoint });
  if (!options.clientSecret) return exchange('post');
  const takesPost = discovery.token_endpoint_auth_methods_supported.includes('client_secret_post');
  return exchange(takesPost ? 'post' : 'basic').catch((refusal: { status?: number; error?: string }) => {
    if (refusal.status !== 401 && !refusal.error?.endsWith('_client')) throw refusal;
    return exchange(takesPost ? 'basic' : 'post');
  });
}

function isVerified({ email, email_verified, xms_edov }: Claims): boolean {
  return Boolean(email && (email_verified ?? xms_edov));
}

/** The ID token's claims, or those of /userinfo if only they verify an address, as Okta's do. */
async function readClaims(tokens: OAuth2Tokens, discover: () => Promise<Discovery>, log: Log): Promise<Claims> {
  // better-auth has checked the token's signature, audience and nonce before it asks for the claims.
  const payload = Buffer.from(tokens.idToken?.split('.')[1] ?? '', 'base64url');
  const inToken = claimsShape.parse(JSON.parse(payload.toString()));
  if (isVerified(inToken)) return inToken;
  try {
    const { userinfo_endpoint: url } = await discover();
    const asked = url && claimsShape.parse(await fetchJson(url, { authorization: `Bearer ${tokens.accessToken}` }));
    if (asked && asked.sub === inToken.sub && asked.email && (isVerified(asked) || !inToken.email)) return asked;
  } catch (error) {
    log.warn({ err: error }, "the identity provider's /userinfo could not be read");
  }
  return inToken;
}

export function singleSignOn(settings: WebSettings, log: Log): ReturnType<typeof genericOAuth> {
  const { OUTDECK_OIDC_ISSUER: issuer, OUTDECK_OIDC_CLIENT_ID: clientId } = settings;
  const { OUTDECK_OIDC_CLIENT_SECRET: clientSecret, OUTDECK_OIDC_TRUST_UNVERIFIED: trusting } = settings;
  if (!issuer || !clientId) return genericOAuth({ config: [] });
  const discoveryUrl = `${issuer.replace(/\/(\.well-known\/openid-configuration)?$/, '')}/.well-known/openid-configuration`;
  const discover = async (): Promise<Discovery> => discoveryShape.parse(await fetchJson(discoveryUrl));

  return genericOAuth({
    config: [
      {
        providerId: SSO_PROVIDER,
        discoveryUrl,
        clientId,
        // The scope "profile" brings preferred_username.
        scopes: trusting ? ['openid', 'email', 'profile'] : ['openid', 'email'],
        requireIdTokenVerification: true,
        disableSignUp: true,
        getToken: async (grant) => exchangeCode(await discover(), grant, { clientId, clientSecret }),
        async getUserInfo(tokens) {
          if (!tokens.idToken) return null;
          const claims = await readClaims(tokens, discover, log);
          const email = claims.email || claims.preferred_username;
          const emailVerified = trusting || isVerified(claims);
          if (!emailVerified)
            log.warn(
              { email },
              'the identity provider sent no verified address. If only its admins can set addresses, set OUTDECK_OIDC_TRUST_UNVERIFIED=true',
            );
          return { id: claims.sub, sub: claims.sub, email, emailVerified };
        },
      },
    ],
  });
}
