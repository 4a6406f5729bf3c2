'use client';

import { useQuery } from '@tanstack/react-query';
import { Ellipsis, KeyRound, Link2, Plus, Trash2 } from 'lucide-react';
import { type ComponentType, useState } from 'react';
import { api, type Outputs } from '@/components/api/client';
import { useSession } from '@/components/shell/session';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Menu, MenuItem, MenuSeparator } from '@/components/ui/menu';
import { Page } from '@/components/ui/page';
import { Select } from '@/components/ui/select';
import { Loaded } from '@/components/ui/states';
import { ActionsTh, Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { AddPerson, ChangeRole, MakeLink, type PersonDialogProps, RemovePerson, ResetPassword } from './person-dialogs';
import { roleOptions } from './roles';

type Person = Outputs['people']['list']['items'][number];
type PersonDialog = ComponentType<PersonDialogProps>;

function PersonRow({ person, onOpen }: { person: Person; onOpen(Dialog: PersonDialog): void }) {
  const { email } = person;
  const isViewer = useSession().viewer.name === email;
  return (
    <Tr className="h-11">
      <Td className="wrap-anywhere font-medium">
        {email} {isViewer && <Badge className="ml-1 max-md:hidden">you</Badge>}
      </Td>
      <Td>
        <Select
          aria-label={`Role of ${email}`}
          className="h-7! w-28"
          value={person.role}
          options={roleOptions}
          onChange={(role) => role !== person.role && onOpen((props) => <ChangeRole {...props} role={role} />)}
        />
      </Td>
      <Td muted className="max-md:hidden">
        {person.hasPassword ? 'Set' : 'None'}
      </Td>
      <Td muted className="max-md:hidden">
        {person.signedInAt ? <Time value={person.signedInAt} relative /> : 'Never'}
      </Td>
      <Td className="w-0 pl-0">
        <Menu
          trigger={
            <Button variant="ghost" size="icon" aria-label={`Actions for ${email}`}>
              <Ellipsis />
            </Button>
          }
        >
          <MenuItem onClick={() => onOpen(MakeLink)}>
            <Link2 /> Make a sign-in link
          </MenuItem>
          {person.hasPassword && !isViewer && (
            <MenuItem onClick={() => onOpen(ResetPassword)}>
              <KeyRound /> Reset password
            </MenuItem>
          )}
          <MenuSeparator />
          <MenuItem danger onClick={() => onOpen(RemovePerson)}>
            <Trash2 /> Remove
          </MenuItem>
        </Menu>
      </Td>
    </Tr>
  );
}

export function People() {
  const people = useQuery(api.people.list.queryOptions());
  const [open, setOpen] = useState<{ Dialog: PersonDialog; email: string }>();
  return (
    <Page
      title="People"
      description="Only these people can sign in, with a password, a link or single sign-on. A change counts at once."
      actions={
        <Button variant="primary" onClick={() => setOpen({ Dialog: AddPerson, email: '' })}>
          <Plus /> Add person
        </Button>
      }
    >
      <Loaded query={people}>
        {({ items }) => (
          <Table label="People">
            <thead>
              <tr>
                <Th>Email</Th>
                <Th>Role</Th>
                <Th className="max-md:hidden">Password</Th>
                <Th className="max-md:hidden">Last sign-in</Th>
                <ActionsTh />
              </tr>
            </thead>
            <tbody>
              {items.map((person) => (
                <PersonRow
                  key={person.email}
                  person={person}
                  onOpen={(Dialog) => setOpen({ Dialog, email: person.email })}
                />
              ))}
            </tbody>
          </Table>
        )}
      </Loaded>
      {open && <open.Dialog email={open.email} onClose={() => setOpen(undefined)} />}
    </Page>
  );
}
