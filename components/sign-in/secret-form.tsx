'use client';

import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useSyncExternalStore } from 'react';
import { errorMessage } from '@/components/api/client';
import { Button } from '@/components/ui/button';
import { Code } from '@/components/ui/code';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { MAX_PASSWORD_LENGTH, MIN_PASSWORD_LENGTH } from '@/lib/domain/access';

export type FormValues = Record<string, string | undefined>;

interface SecretFormProps {
  action: string;
  send(values: FormValues): Promise<unknown>;
  children: ReactNode;
}

const neverChanges = () => () => {};

/** A form with a password in it. It cannot be sent before React runs, when the browser would put it in the URL. */
export function SecretForm({ action, send, children }: SecretFormProps) {
  const hydrated = useSyncExternalStore(
    neverChanges,
    () => true,
    () => false,
  );
  const sending = useMutation({ mutationFn: send, meta: { inlineError: true } });
  return (
    <form
      className="flex flex-col gap-4"
      onSubmit={(event) => {
        event.preventDefault();
        sending.mutate(Object.fromEntries(new FormData(event.currentTarget)) as FormValues);
      }}
    >
      {children}
      {sending.error && <Notice tone="danger">{errorMessage(sending.error)}</Notice>}
      <Button type="submit" variant="primary" disabled={!hydrated} busy={sending.isPending}>
        {action}
      </Button>
    </form>
  );
}

export function EmailField() {
  return (
    <Field label="Email">
      <Input name="email" type="email" autoComplete="username" required autoFocus />
    </Field>
  );
}

export function NewPasswordField({ label }: { label: string }) {
  return (
    <Field label={label} hint={`At least ${MIN_PASSWORD_LENGTH} characters.`}>
      <Input
        name="password"
        type="password"
        autoComplete="new-password"
        required
        minLength={MIN_PASSWORD_LENGTH}
        maxLength={MAX_PASSWORD_LENGTH}
      />
    </Field>
  );
}

/** A plain link would sign the person in, but the password form would still ask for the forgotten password. */
export function ForgottenPassword() {
  return (
    <>
      Forgot your password? Ask an admin to reset it, or run{' '}
      <span className="whitespace-nowrap">
        <Code>outdeck user link EMAIL --reset-password</Code>
      </span>
    </>
  );
}

/** Set in sessionStorage to make the next console page in this tab ask for a first password. */
export const ASK_FOR_PASSWORD = 'outdeck-ask-for-password';
