'use client';

import { useQuery } from '@tanstack/react-query';
import { KeyRound, Plus } from 'lucide-react';
import { useState } from 'react';
import { api, type Outputs } from '@/components/api/client';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Page } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { CreateToken, RevokeToken } from './token-dialogs';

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
          <Th>
            <span className="sr-only">Actions</span>
          </Th>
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
