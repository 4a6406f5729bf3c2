'use client';

import { useMutation } from '@tanstack/react-query';
import { KeyRound } from 'lucide-react';
import { errorMessage } from '@/components/api/client';
import { Button } from '@/components/ui/button';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { postAuth, SignInCard } from './card';
import { EmailField, ForgottenPassword, SecretForm } from './secret-form';

const unverified =
  "Your identity provider has not verified your e-mail address. The web server's log tells an admin what to do.";

/** A message for each error code of single sign-on. Text from the URL is never shown, because anyone can write it. */
const refusals = new Map([
  ['signup_disabled', 'You have no access to this console. Ask an admin to add your e-mail address.'],
  ['account_not_linked', unverified],
  ['email_not_verified', unverified],
  ['email_not_found', 'Your identity provider sent no e-mail address for you. Tell an admin.'],
  ['access_denied', 'The identity provider refused the sign-in, or it was cancelled.'],
]);

function SingleSignOn({ next, refusal }: { next: string; refusal: string | undefined }) {
  const start = useMutation({
    mutationFn: () => postAuth('sso', { next }),
    onSuccess: ({ url }) => window.location.assign(url ?? '/'),
    meta: { inlineError: true },
  });
  const refused = refusal && (refusals.get(refusal) ?? 'Single sign-on did not finish. Try again, or tell an admin.');
  const problem = start.error ? errorMessage(start.error) : refused;
  return (
    <>
      <Button onClick={() => start.mutate()} busy={start.isPending}>
        <KeyRound /> Continue with single sign-on
      </Button>
      {problem && <Notice tone="danger">{problem}</Notice>}
      <div className="flex items-center gap-3 text-muted text-xs before:flex-1 before:border-t after:flex-1 after:border-t">
        or
      </div>
    </>
  );
}

export function SignIn({ next, sso, refusal }: { next: string; sso: boolean; refusal: string | undefined }) {
  return (
    <SignInCard title="Sign in to Outdeck" footer={<ForgottenPassword />}>
      {sso && <SingleSignOn next={next} refusal={refusal} />}
      <SecretForm
        action="Sign in"
        send={(values) => postAuth('password', values).then(() => window.location.replace(next))}
      >
        <EmailField />
        <Field label="Password">
          <Input name="password" type="password" autoComplete="current-password" required />
        </Field>
      </SecretForm>
    </SignInCard>
  );
}
