'use client';

import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api, client } from '@/components/api/client';
import { type FormValues, NewPasswordField, SecretForm } from '@/components/sign-in/secret-form';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Card, Page } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';

export function Password() {
  const me = useQuery(api.people.me.queryOptions());
  const [changes, setChanges] = useState(0);

  async function change({ currentPassword, password = '' }: FormValues): Promise<void> {
    await client.people.changePassword({ currentPassword, password });
    toast.success('Your password is saved.');
    setChanges(changes + 1);
  }

  return (
    <Page title="Password" description="Saving a password signs you out everywhere else.">
      <Loaded query={me}>
        {({ name, hasPassword }) => (
          <Card className="max-w-sm">
            <SecretForm key={changes} action={hasPassword ? 'Change password' : 'Set password'} send={change}>
              {/* Tells a password manager whose password this is. */}
              <input hidden readOnly autoComplete="username" value={name} />
              {hasPassword && (
                <Field label="Current password">
                  <Input name="currentPassword" type="password" autoComplete="current-password" required />
                </Field>
              )}
              <NewPasswordField label="New password" />
            </SecretForm>
          </Card>
        )}
      </Loaded>
    </Page>
  );
}
