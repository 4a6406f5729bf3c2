'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api, client } from '@/components/api/client';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import type { Role } from '@/lib/domain/actors';
import { RoleField } from './roles';
import { ShownOnce } from './shown-once';

export interface PersonDialogProps {
  email: string;
  onClose(): void;
}

function LinkToSend({ email, path, onClose }: PersonDialogProps & { path: string }) {
  return (
    <ShownOnce
      title={`Sign-in link for ${email}`}
      description="Send it to them privately. It works once, within a day, and is not shown again."
      secret={window.location.origin + path}
      onClose={onClose}
    />
  );
}

export function AddPerson({ onClose }: { onClose(): void }) {
  const [email, setEmail] = useState('');
  const [role, setRole] = useState<Role>('viewer');
  const add = useMutation({
    mutationFn: async () => {
      const person = await client.people.create({ email, role });
      return { email: person.email, path: (await client.people.link({ email })).path };
    },
    meta: { inlineError: true },
  });
  if (add.data) return <LinkToSend {...add.data} onClose={onClose} />;
  return (
    <Confirm
      title="Add a person"
      description="You get a link to send them. With it they sign in and can choose a password."
      action="Add person"
      onConfirm={add.mutate}
      busy={add.isPending}
      error={add.error}
      onClose={onClose}
    >
      <Field label="Email">
        <Input
          type="email"
          required
          autoComplete="off"
          value={email}
          onChange={(event) => setEmail(event.target.value)}
        />
      </Field>
      <RoleField value={role} onChange={setRole} />
    </Confirm>
  );
}

export function MakeLink({ email, onClose, resetPassword = false }: PersonDialogProps & { resetPassword?: boolean }) {
  const link = useMutation(api.people.link.mutationOptions({ meta: { inlineError: true } }));
  if (link.data) return <LinkToSend email={email} path={link.data.path} onClose={onClose} />;
  return (
    <Confirm
      title={resetPassword ? `Reset the password of ${email}?` : `Make a sign-in link for ${email}?`}
      description={
        resetPassword
          ? 'Their password stops working and they are signed out. You get a link with which they can choose a new one.'
          : 'Whoever opens it first is signed in as them.'
      }
      action={resetPassword ? 'Reset password' : 'Make link'}
      danger={resetPassword}
      onConfirm={() => link.mutate({ email, resetPassword })}
      busy={link.isPending}
      error={link.error}
      onClose={onClose}
    />
  );
}

export function ResetPassword(props: PersonDialogProps) {
  return <MakeLink {...props} resetPassword />;
}

export function RemovePerson({ email, onClose }: PersonDialogProps) {
  const remove = useMutation(
    api.people.delete.mutationOptions({
      onSuccess() {
        toast.success(`Removed ${email}.`);
        onClose();
      },
      meta: { inlineError: true },
    }),
  );
  return (
    <Confirm
      title={`Remove ${email}?`}
      description="They are signed out at once, and the API tokens they made stop working. The audit log keeps what they did."
      action="Remove person"
      danger
      onConfirm={() => remove.mutate({ email })}
      busy={remove.isPending}
      error={remove.error}
      onClose={onClose}
    />
  );
}
