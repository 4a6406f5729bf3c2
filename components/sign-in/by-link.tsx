'use client';

import { skipToken, useQuery } from '@tanstack/react-query';
import { useSyncExternalStore } from 'react';
import { client, errorMessage } from '@/components/api/client';
import { ButtonLink } from '@/components/ui/button';
import { Code } from '@/components/ui/code';
import { postAuth, SignInCard, secretInUrl } from './card';
import { ASK_FOR_PASSWORD, EmailField, type FormValues, NewPasswordField, SecretForm } from './secret-form';

/** A page that the browser loads ahead of time must not use up the link. */
function activated(): Promise<unknown> {
  if (!('prerendering' in document && document.prerendering)) return Promise.resolve();
  return new Promise((resolve) => document.addEventListener('prerenderingchange', resolve, { once: true }));
}

async function signInWith(secret: string): Promise<true> {
  await activated();
  try {
    if ((await postAuth('link', { secret })).needsPassword) sessionStorage.setItem(ASK_FOR_PASSWORD, 'true');
  } catch (refusal) {
    // Someone who opens their link a second time is signed in already.
    await client.people.me().catch(() => Promise.reject(refusal));
  }
  window.location.replace('/');
  return true;
}

/** Links differ only after the #, so the browser does not load the page again when another is pasted into this tab. */
function onNewLink(notify: () => void): () => void {
  window.addEventListener('hashchange', notify);
  return () => window.removeEventListener('hashchange', notify);
}

export function SignInByLink() {
  const secret = useSyncExternalStore(onNewLink, secretInUrl, () => null);
  const { error } = useQuery({
    queryKey: ['sign-in-link', secret],
    queryFn: secret === null ? skipToken : () => signInWith(secret),
    refetchOnWindowFocus: false,
  });
  if (!error) return <SignInCard title="Signing you in…" />;
  return (
    <SignInCard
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
    </SignInCard>
  );
}

async function becomeAdmin(values: FormValues): Promise<void> {
  await postAuth('setup', { ...values, secret: secretInUrl() });
  window.location.replace('/');
}

export function Setup() {
  return (
    <SignInCard title="Set up Outdeck" description="You will be the first admin, and can add everyone else.">
      <SecretForm action="Create admin" send={becomeAdmin}>
        <EmailField />
        <NewPasswordField label="Password" />
      </SecretForm>
    </SignInCard>
  );
}
