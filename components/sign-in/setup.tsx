'use client';

import { postAuth, SignInCard, secretInUrl } from './card';
import { EmailField, type FormValues, NewPasswordField, SecretForm } from './secret-form';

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
