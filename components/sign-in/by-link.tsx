'use client';

import { useQuery } from '@tanstack/react-query';
import { client, errorMessage } from '@/components/api/client';
import { ButtonLink } from '@/components/ui/button';
import { Code } from '@/components/ui/code';
import { Door, knock, secretInUrl } from './card';

/** A page that the browser loads ahead of time must not use up the link. */
function activated(): Promise<unknown> {
  if (!('prerendering' in document && document.prerendering)) return Promise.resolve();
  return new Promise((resolve) => document.addEventListener('prerenderingchange', resolve, { once: true }));
}

async function enter(): Promise<true> {
  await activated();
  // Someone who opens their link a second time is signed in already.
  await knock('link', { secret: secretInUrl() }).catch((refusal) =>
    client.people.me().catch(() => Promise.reject(refusal)),
  );
  window.location.replace('/');
  return true;
}

export function SignInByLink() {
  const { error } = useQuery({ queryKey: ['sign-in-link'], queryFn: enter, refetchOnWindowFocus: false });
  if (!error) return <Door title="Signing you in…" />;
  return (
    <Door
      title="You are not signed in"
      description={errorMessage(error)}
      footer={
        <>
          For a new link, ask an admin or run <Code>outdeck&nbsp;user&nbsp;link&nbsp;EMAIL</Code>
        </>
      }
    >
      <ButtonLink href="/sign-in" variant="primary">
        Sign in another way
      </ButtonLink>
    </Door>
  );
}
