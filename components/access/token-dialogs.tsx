'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { Code } from '@/components/ui/code';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Select } from '@/components/ui/select';
import type { Role } from '@/lib/domain/actors';
import { RoleField } from './roles';
import { ShownOnce } from './shown-once';

const lifetimes = [
  { value: '1d', label: '1 day' },
  { value: '30d', label: '30 days' },
  { value: '90d', label: '90 days' },
  { value: '1y', label: '1 year' },
];

export function CreateToken({ onClose }: { onClose(): void }) {
  const [name, setName] = useState('');
  const [role, setRole] = useState<Role>('viewer');
  const [expiresIn, setExpiresIn] = useState('90d');
  const create = useMutation(api.tokens.create.mutationOptions({ meta: { inlineError: true } }));
  if (create.data) {
    return (
      <ShownOnce
        title={`Token for ${create.data.name}`}
        description="Copy it now. Outdeck keeps only a hash, and cannot show it again."
        secret={create.data.token}
        onClose={onClose}
      >
        <p className="text-muted">
          Send it as <Code>Authorization: Bearer TOKEN</Code>
        </p>
      </ShownOnce>
    );
  }
  return (
    <Confirm
      title="Create a token"
      description="It stops working if you are removed, and never has a higher role than you."
      action="Create token"
      onConfirm={() => create.mutate({ name, role, expiresIn })}
      busy={create.isPending}
      error={create.error}
      onClose={onClose}
    >
      <Field label="Name" hint="The audit log shows it beside what the token does.">
        <Input
          required
          maxLength={100}
          placeholder="prometheus"
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
      </Field>
      <RoleField value={role} onChange={setRole} />
      <Field label="Expires in">
        <Select value={expiresIn} onChange={setExpiresIn} options={lifetimes} />
      </Field>
    </Confirm>
  );
}

export function RevokeToken({ id, name, onClose }: { id: string; name: string; onClose(): void }) {
  const revoke = useMutation(
    api.tokens.revoke.mutationOptions({
      onSuccess() {
        toast.success(`Revoked ${name}.`);
        onClose();
      },
      meta: { inlineError: true },
    }),
  );
  return (
    <Confirm
      title={`Revoke ${name}?`}
      description="Whatever uses this token is refused from its next request. This cannot be undone."
      action="Revoke token"
      danger
      onConfirm={() => revoke.mutate({ id })}
      busy={revoke.isPending}
      error={revoke.error}
      onClose={onClose}
    />
  );
}
