'use client';

import { useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import { toast } from 'sonner';
import { api, client } from '@/components/api/client';
import {
  ASK_FOR_PASSWORD,
  ForgottenPassword,
  type FormValues,
  NewPasswordField,
  SecretForm,
} from '@/components/sign-in/secret-form';
import { Button } from '@/components/ui/button';
import { Dialog } from '@/components/ui/dialog';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Card, Page } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { useSession } from './session';

function PasswordForm({ hasPassword, onSaved }: { hasPassword: boolean; onSaved(): void }) {
  const { viewer } = useSession();

  async function save({ currentPassword, password = '' }: FormValues): Promise<void> {
    await client.people.changePassword({ currentPassword, password });
    toast.success('Your password is saved.');
    onSaved();
  }

  return (
    <SecretForm action={hasPassword ? 'Change password' : 'Set password'} send={save}>
      {/* Tells a password manager whose password this is. */}
      <input hidden readOnly autoComplete="username" value={viewer.name} />
      {hasPassword && (
        <Field label="Current password">
          <Input name="currentPassword" type="password" autoComplete="current-password" required />
        </Field>
      )}
      <NewPasswordField label="New password" />
    </SecretForm>
  );
}

export function Password() {
  const me = useQuery(api.people.me.queryOptions());
  const [saves, setSaves] = useState(0);
  return (
    <Page title="Password" description="Saving a password signs you out everywhere else. Your API tokens keep working.">
      <Loaded query={me}>
        {({ hasPassword }) => (
          <Card className="max-w-sm">
            <PasswordForm key={saves} hasPassword={hasPassword} onSaved={() => setSaves(saves + 1)} />
            {hasPassword && (
              <p className="mt-4 text-muted text-xs/5">
                <ForgottenPassword />
              </p>
            )}
          </Card>
        )}
      </Loaded>
    </Page>
  );
}

export function FirstPassword() {
  const [isOpen, setOpen] = useState(false);
  useEffect(() => {
    if (sessionStorage.getItem(ASK_FOR_PASSWORD)) setOpen(true);
  }, []);
  function close(): void {
    sessionStorage.removeItem(ASK_FOR_PASSWORD);
    setOpen(false);
  }
  if (!isOpen) return null;
  return (
    <Dialog
      title="Choose a password"
      description="Your link worked only this once. Without a password, you will need a new link from an admin to sign in again."
      onClose={close}
    >
      <PasswordForm hasPassword={false} onSaved={close} />
      <Button variant="ghost" className="-mt-2" onClick={close}>
        Not now
      </Button>
    </Dialog>
  );
}
