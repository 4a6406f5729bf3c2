'use client';

import { ChevronsUpDown } from 'lucide-react';
import { usePathname, useRouter } from 'next/navigation';
import { EnvironmentBadge } from '@/components/ui/badge';
import { Logo } from '@/components/ui/logo';
import { Menu, MenuChoice } from '@/components/ui/menu';
import { outboxPath } from '@/lib/domain/links';
import { useSession } from './session';

export function OutboxSwitcher() {
  const { outbox, outboxes } = useSession();
  const router = useRouter();
  const [, section, , page] = usePathname().split('/');
  const several = outboxes.length > 1;
  const frame = 'flex h-9 min-w-0 items-center gap-2 rounded-md px-1.5';
  const current = (
    <>
      <Logo />
      <span className="truncate font-semibold">{several || outbox !== 'default' ? outbox : 'Outdeck'}</span>
      <EnvironmentBadge environment={outboxes.find(({ name }) => name === outbox)?.environment} />
    </>
  );
  if (!several) return <div className={frame}>{current}</div>;

  const options = outboxes.map(({ name, environment }) => ({
    value: name,
    label: (
      <>
        <span className="truncate">{name}</span>
        <EnvironmentBadge environment={environment} />
      </>
    ),
  }));
  return (
    <Menu
      align="start"
      trigger={
        <button type="button" title="Switch outbox" className={`${frame} hover:bg-line/60`}>
          {current}
          <ChevronsUpDown className="ml-auto size-3.5 shrink-0 text-muted" />
        </button>
      }
    >
      <MenuChoice
        label="Outboxes"
        value={outbox}
        options={options}
        onChange={(name) => router.push(outboxPath(name, section === 'o' ? page : ''))}
      />
    </Menu>
  );
}
