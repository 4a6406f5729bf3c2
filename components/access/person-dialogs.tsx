'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api, client } from '@/components/api/client';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { useReason } from '@/components/ui/reason';
import type { Role } from '@/lib/domain/actors';
import { RoleField } from './roles';
import { type Secret, SecretDialog } from './secret-dialog';

export interface PersonDialogProps {
  email: string;
  onClose(): void;
}

async function makeLink(email: string, resetPassword = false, reason?: string): Promise<Secret> {
  const { path, revokedTokens } = await client.people.link({ email, resetPassword, reason });
  return {
    title: `Sign-in link for ${email}`,
    description: 'Send it to them privately. It works once, within a day, and is not shown again.',
    text: window.location.origin + path,
    note: revokedTokens.length > 0 && `Revoked the tokens they made: ${revokedTokens.join(', ')}.`,
  };
}

export function AddPerson({ onClose }: { onClose(): void }) {
  const [email, setEmail] = useState('');
  const [role, setRole] = useState<Role>('viewer');
  return (
    <SecretDialog
      title="Add a person"
      description="You get a link to send them. With it they sign in and choose a password."
      action="Add person"
      make={async (reason) => makeLink((await client.people.create({ email, role, reason })).email)}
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
    </SecretDialog>
  );
}

export function MakeLink({ email, onClose }: PersonDialogProps) {
  return (
    <SecretDialog
      title={`Make a sign-in link for ${email}?`}
      description="Whoever opens it first is signed in as them. Their password stays: if they forgot it, reset it instead."
      action="Make link"
      make={(reason) => makeLink(email, false, reason)}
      onClose={onClose}
    />
  );
}

export function ResetPassword({ email, onClose }: PersonDialogProps) {
  return (
    <SecretDialog
      title={`Reset the password of ${email}?`}
      description="They are signed out, and their password and the API tokens they made stop working. You get a link with which they choose a new password."
      action="Reset password"
      danger
      make={(reason) => makeLink(email, true, reason)}
      onClose={onClose}
    />
  );
}

export function ChangeRole({ email, role, onClose }: PersonDialogProps & { role: Role }) {
  const { reason, reasonField } = useReason();
  const setRole = useMutation(
    api.people.setRole.mutationOptions({
      onSuccess() {
        toast.success(`${email} is now ${role}.`);
        onClose();
      },
      meta: { inlineError: true },
    }),
  );
  return (
    <Confirm
      title={`Change the role of ${email} to ${role}?`}
      description="It counts at once, also where they are signed in."
      action="Change role"
      onConfirm={() => setRole.mutate({ email, role, reason })}
      busy={setRole.isPending}
      error={setRole.error}
      onClose={onClose}
    >
      {reasonField}
    </Confirm>
  );
}

export function RemovePerson({ email, onClose }: PersonDialogProps) {
  const { reason, reasonField } = useReason();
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
      onConfirm={() => remove.mutate({ email, reason })}
      busy={remove.isPending}
      error={remove.error}
      onClose={onClose}
    >
      {reasonField}
    </Confirm>
  );
}
