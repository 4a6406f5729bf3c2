import { headers } from 'next/headers';
import { redirect } from 'next/navigation';
import { cache } from 'react';
import type { Actor } from '@/lib/domain/actors';
import { webRuntime } from '@/lib/runtime/web';
import { outageOf, signedInPerson } from './authenticate';
import { PATH_HEADER } from './request';

/**
 * For layouts and pages: the person who is signed in. Anyone else is sent to sign in. While the home database is
 * down, everyone is sent to a page that says so and that returns here afterwards.
 */
export const requireViewer = cache(async (): Promise<Actor> => {
  const requestHeaders = new Headers(await headers());
  const path = requestHeaders.get(PATH_HEADER) ?? '/';
  const back = path === '/' ? '' : `?${new URLSearchParams({ next: path })}`;
  const person = await signedInPerson(webRuntime(), requestHeaders).catch((error: unknown) => {
    if (outageOf(error)) redirect(`/unavailable${back}`);
    throw error;
  });
  if (!person) redirect(`/sign-in${back}`);
  return { kind: person.kind, name: person.name, role: person.role };
});
