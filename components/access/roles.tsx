'use client';

import { Lock } from 'lucide-react';
import type { ReactNode } from 'react';
import { useCan } from '@/components/shell/session';
import { Field } from '@/components/ui/field';
import { Page } from '@/components/ui/page';
import { Select } from '@/components/ui/select';
import { Empty } from '@/components/ui/states';
import type { Role } from '@/lib/domain/actors';

export const roleOptions = [
  { value: 'viewer', label: 'Viewer' },
  { value: 'operator', label: 'Operator' },
  { value: 'admin', label: 'Admin' },
] as const;

const abilities: Record<Role, string> = {
  viewer: 'Reads everything but masked payload fields.',
  operator: 'Reads, and can retry, replay, pause and purge.',
  admin: 'Does everything: also edits payloads, routes, retention, people and tokens.',
};

export function RoleField({ value, onChange }: { value: Role; onChange(role: Role): void }) {
  return (
    <Field label="Role" hint={abilities[value]}>
      <Select value={value} onChange={onChange} options={roleOptions} />
    </Field>
  );
}

export function AdminsOnly({ title, children }: { title: string; children: ReactNode }) {
  if (useCan('admin')) return children;
  return (
    <Page title={title}>
      <Empty icon={Lock} title="This page is for admins">
        Ask an admin to make the change, or to give you the role.
      </Empty>
    </Page>
  );
}
