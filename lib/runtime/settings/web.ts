import { z } from 'zod';
import { durationShape } from '@/lib/domain/durations';

const httpUrl = z.url({
  protocol: /^https?$/,
  error: 'must be a URL that starts with https:// or http://',
  abort: true,
});
const addressOrRange = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]);

export const webSettings = z
  .object({
    OUTDECK_SECRET: z
      .string()
      .min(32)
      .describe('The secret that signs sessions, of 32 characters or more. Make one with: openssl rand -hex 32'),
    PORT: z.coerce.number().int().min(1).max(65_535).default(3000).describe('The port of the console and the API.'),
    HOST: z.string().default('127.0.0.1').describe('The address to listen on. 0.0.0.0 lets other machines in.'),
    OUTDECK_URL: httpUrl
      .refine((url) => new URL(url).pathname === '/', 'cannot have a path')
      .transform((url) => new URL(url).origin)
      .optional()
      .describe(
        'Where people reach the console, such as https://outdeck.example.com. Links and single sign-on use it.',
      ),
    OUTDECK_TRUSTED_PROXIES: z
      .string()
      .transform((list) => list.split(/[\s,]+/).filter(Boolean))
      .refine(
        (list) => list.every((item) => addressOrRange.safeParse(item).success),
        'must list IP addresses or ranges',
      )
      .optional()
      .describe('The reverse proxies whose X-Forwarded-For is believed, such as 127.0.0.1,10.0.0.0/8.'),
    OUTDECK_SESSION_LENGTH: durationShape
      .refine((length) => length >= 60_000 && length <= 365.25 * 86_400_000, 'must be from 1m to 1y')
      .prefault('7d')
      .describe('How long a sign-in lasts.'),
    OUTDECK_OIDC_ISSUER: httpUrl
      .optional()
      .describe("Turns on single sign-on: the identity provider's issuer, such as https://accounts.google.com."),
    OUTDECK_OIDC_CLIENT_ID: z.string().optional().describe('The client id that the identity provider gave Outdeck.'),
    OUTDECK_OIDC_CLIENT_SECRET: z.string().optional().describe("That client's secret, unless it is a public client."),
    OUTDECK_OIDC_TRUST_UNVERIFIED: z
      .stringbool('must be true or false')
      .prefault('false')
      .describe(
        'Accepts addresses that the provider does not call verified. Safe only if its users cannot set their own.',
      ),
    OUTDECK_BUILD_DIR: z.string().default('.next').describe("The folder of the console's build, within the package."),
  })
  .superRefine((settings, context) => {
    const needed = settings.OUTDECK_OIDC_ISSUER
      ? (['OUTDECK_OIDC_CLIENT_ID', 'OUTDECK_URL'] as const)
      : (['OUTDECK_OIDC_ISSUER'] as const).filter(() => settings.OUTDECK_OIDC_CLIENT_ID);
    for (const name of needed.filter((name) => !settings[name]))
      context.addIssue({ code: 'custom', path: [name], message: 'single sign-on needs it' });
  });

export type WebSettings = z.output<typeof webSettings>;

/** The settings that say where the console is, which commands that print links read without the secret. */
export const addressSettings = z.object({
  PORT: webSettings.shape.PORT,
  HOST: webSettings.shape.HOST,
  OUTDECK_URL: webSettings.shape.OUTDECK_URL,
});

export function consoleUrl({ OUTDECK_URL, HOST, PORT }: z.output<typeof addressSettings>): string {
  if (OUTDECK_URL) return OUTDECK_URL;
  if (['0.0.0.0', '::'].includes(HOST)) return `http://localhost:${PORT}`;
  return `http://${HOST.includes(':') ? `[${HOST}]` : HOST}:${PORT}`;
}
