import { z } from 'zod';
import { type Actor, roles } from './actors';
import { textShape } from './text';

export const MIN_PASSWORD_LENGTH = 12;
export const MAX_PASSWORD_LENGTH = 128;

/** An actor that called over HTTP. `personId` is the person, or the owner of the token. */
export interface Caller extends Actor {
  personId?: string | undefined;
  sessionId?: string;
}

export const roleShape = z.enum(roles);

export const emailShape = textShape(254)
  .trim()
  .toLowerCase()
  .pipe(z.email('must be an e-mail address, such as admin@example.com'));

export const passwordShape = textShape(MAX_PASSWORD_LENGTH).min(MIN_PASSWORD_LENGTH);

/** The secret is in the fragment, which browsers send to no server: it stays out of logs and link previews. */
export function linkPath(page: 'link' | 'setup', secret: string): string {
  return `/sign-in/${page}#${secret}`;
}

/** Where to go after signing in: the path that was asked for if it is on this site, otherwise the start page. */
export function localPath(wanted: unknown): string {
  const site = 'http://console.invalid';
  const url =
    typeof wanted === 'string' && wanted.startsWith('/') && URL.canParse(wanted, site) && new URL(wanted, site);
  return url && url.origin === site && !url.pathname.startsWith('//') ? url.pathname + url.search : '/';
}
