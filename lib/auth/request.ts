import { OutdeckError } from '@/lib/domain/errors';
import type { WebSettings } from '@/lib/runtime/settings/web';

/** Set by proxy.ts, because a layout is not told which page it renders. */
export const PATH_HEADER = 'x-outdeck-path';

/** X-Forwarded-Proto is believed from anyone, because a false value only breaks the sender's own cookie. */
export function isHttps(settings: WebSettings, headers: Headers): boolean {
  return Boolean(settings.OUTDECK_URL?.startsWith('https:') || headers.get('x-forwarded-proto')?.startsWith('https'));
}

function isCrossSite(settings: WebSettings, { method, headers }: Request): boolean {
  if (method === 'GET' && headers.get('sec-fetch-mode') === 'navigate') return false;
  const site = headers.get('sec-fetch-site');
  if (site) return site !== 'same-origin' && site !== 'none';
  // Browsers send Sec-Fetch-Site only over HTTPS and to localhost. Other programs send neither header.
  const origin = headers.get('origin');
  if (!origin || origin === settings.OUTDECK_URL) return false;
  return ![headers.get('host'), headers.get('x-forwarded-host')].includes(URL.parse(origin)?.host ?? '');
}

export function refuseCrossSite(settings: WebSettings, request: Request): void {
  if (!isCrossSite(settings, request)) return;
  throw new OutdeckError(
    'FORBIDDEN',
    "This request came from another site. If a reverse proxy changes the Host header, set OUTDECK_URL to the console's address.",
  );
}
