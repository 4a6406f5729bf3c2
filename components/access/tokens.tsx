'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { KeyRound, Plus } from 'lucide-react';
import { useState } from 'react';
import { toast } from 'sonner';
import { api, client, type Outputs } from '@/components/api/client';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Code } from '@/components/ui/code';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Page } from '@/components/ui/page';
import { useReason } from '@/components/ui/reason';
import { Select } from '@/components/ui/select';
import { Empty, Loaded } from '@/components/ui/states';
import { ActionsTh, Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import type { Role } from '@/lib/domain/actors';
import { RoleField } from './roles';
import { type Secret, SecretDialog } from './secret-dialog';

const lifetimes = [
  { value: '1d', label: '1 day' },
  { value: '30d', label: '30 days' },
  { value: '90d', label: '90 days' },
  { value: '1y', label: '1 year' },
];

function CreateToken({ onClose }: { onClose(): void }) {
  const [name, setName] = useState('');
  const [role, setRole] = useState<Role>('viewer');
  const [expiresIn, setExpiresIn] = useState('90d');

  async function make(reason?: string): Promise<Secret> {
    const made = await client.tokens.create({ name, role, expiresIn, reason });
    return {
      title: `Token for ${made.name}`,
      description: 'Copy it now. Outdeck keeps only a hash, and cannot show it again.',
      text: made.token,
      note: (
        <>
          Send it as <Code>Authorization: Bearer TOKEN</Code>
        </>
      ),
    };
  }

  return (
    <SecretDialog
      title="Create a token"
      description="It never has a higher role than you, and stops working if you are removed or your password is reset."
      action="Create token"
      make={make}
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
    </SecretDialog>
  );
}

function RevokeToken({ id, name, onClose }: { id: string; name: string; onClose(): void }) {
  const { reason, reasonField } = useReason();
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
      onConfirm={() => revoke.mutate({ id, reason })}
      busy={revoke.isPending}
      error={revoke.error}
      onClose={onClose}
    >
      {reasonField}
    </Confirm>
  );
}

type Token = Outputs['tokens']['list']['items'][number];

function TokenTable({ tokens, onRevoke }: { tokens: Token[]; onRevoke(token: Token): void }) {
  return (
    <Table label="API tokens">
      <thead>
        <tr>
          <Th>Name</Th>
          <Th className="max-md:hidden">Token</Th>
          <Th>Role</Th>
          <Th className="max-lg:hidden">Made by</Th>
          <Th className="max-md:hidden">Last used</Th>
          <Th>Expires</Th>
          <ActionsTh />
        </tr>
      </thead>
      <tbody>
        {tokens.map((token) => (
          <Tr key={token.id}>
            <Td className="wrap-anywhere font-medium">{token.name}</Td>
            <Td mono muted className="max-md:hidden">
              {token.hint}…
            </Td>
            <Td className="capitalize">{token.role}</Td>
            <Td muted className="wrap-anywhere max-lg:hidden">
              {token.createdBy}
            </Td>
            <Td muted className="max-md:hidden">
              {token.usedAt ? <Time value={token.usedAt} relative /> : 'Never'}
            </Td>
            <Td muted>
              {token.expired ? <Badge tone="warning">Expired</Badge> : <Time value={token.expiresAt} relative />}
            </Td>
            <Td className="w-0 pl-0">
              <Button size="sm" variant="ghost" aria-label={`Revoke ${token.name}`} onClick={() => onRevoke(token)}>
                Revoke
              </Button>
            </Td>
          </Tr>
        ))}
      </tbody>
    </Table>
  );
}

export function Tokens() {
  const tokens = useQuery(api.tokens.list.queryOptions());
  const [creating, setCreating] = useState(false);
  const [revoking, setRevoking] = useState<Token>();
  return (
    <Page
      title="API tokens"
      description={
        <>
          For scripts and monitoring. The HTTP API does all that the console does, as{' '}
          <a className="link" href="/api/v1/openapi.json">
            its OpenAPI document
          </a>{' '}
          describes.
        </>
      }
      actions={
        <Button variant="primary" onClick={() => setCreating(true)}>
          <Plus /> Create token
        </Button>
      }
    >
      <Loaded query={tokens}>
        {({ items }) =>
          items.length > 0 ? (
            <TokenTable tokens={items} onRevoke={setRevoking} />
          ) : (
            <Empty icon={KeyRound} title="No tokens yet">
              Create one for each program that calls the API, with the lowest role that it needs.
            </Empty>
          )
        }
      </Loaded>
      {creating && <CreateToken onClose={() => setCreating(false)} />}
      {revoking && <RevokeToken id={revoking.id} name={revoking.name} onClose={() => setRevoking(undefined)} />}
    </Page>
  );
}
