'use client';

import { Dialog } from '@base-ui/react/dialog';
import { Command } from 'cmdk';
import { Clock, Database, Inbox, Search, SunMoon } from 'lucide-react';
import { useRouter } from 'next/navigation';
import { useTheme } from 'next-themes';
import { type ReactNode, useState } from 'react';
import { Kbd } from '@/components/ui/code';
import { Backdrop } from '@/components/ui/dialog';
import { setZone } from '@/components/ui/time-zone';
import { outboxPath } from '@/lib/domain/links';
import { states } from '@/lib/domain/states';
import { themes, zones } from './account-menu';
import { pagesOf } from './pages';
import { useSession } from './session';

interface Entry {
  title: string;
  icon: ReactNode;
  letter?: string;
  run(): void;
}

export function Palette({ onClose }: { onClose(): void }) {
  const session = useSession();
  const router = useRouter();
  const { setTheme } = useTheme();
  const [typed, setTyped] = useState('');
  const text = typed.trim();
  const go = (href: string) => () => router.push(href);
  const search = (q: string) => go(outboxPath(session.outbox, 'messages', { q }));

  const commands: Entry[] = [
    ...pagesOf(session).map(({ title, icon: Icon, letter, href }) => ({
      title,
      icon: <Icon />,
      letter,
      run: go(href),
    })),
    ...states.map((state) => ({ title: `Show ${state} messages`, icon: <Inbox />, run: search(`state:${state}`) })),
    ...session.outboxes
      .filter(({ name }) => name !== session.outbox)
      .map(({ name }) => ({ title: `Switch to ${name}`, icon: <Database />, run: go(outboxPath(name)) })),
    ...themes.map(({ value, label }) => ({ title: `Theme: ${label}`, icon: <SunMoon />, run: () => setTheme(value) })),
    ...zones.map(({ value, label }) => ({ title: `Times: ${label}`, icon: <Clock />, run: () => setZone(value) })),
  ];
  const entries = commands.filter(({ title }) => title.toLowerCase().includes(text.toLowerCase()));
  if (text) entries.push({ title: `Search messages for ${text}`, icon: <Search />, run: search(text) });

  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Portal>
        <Backdrop />
        <Dialog.Popup aria-label="Command palette" className="popup fixed inset-x-3 top-[12dvh] mx-auto max-w-lg">
          <Command label="Command or search" shouldFilter={false} vimBindings={false} loop>
            <Command.Input
              value={typed}
              onValueChange={setTyped}
              placeholder="Go to a page, or paste an id, key or query…"
              className="h-12 w-full border-b px-4 outline-none placeholder:text-muted max-sm:text-base"
            />
            <Command.List className="max-h-80 scroll-py-1.5 overflow-y-auto p-1.5">
              {entries.map(({ title, icon, letter, run }) => (
                <Command.Item
                  key={title}
                  value={title}
                  onSelect={() => {
                    onClose();
                    run();
                  }}
                  className="flex h-9 cursor-default items-center gap-2.5 rounded-md px-2.5 aria-selected:bg-subtle [&>svg]:size-4 [&>svg]:shrink-0 [&>svg]:text-muted"
                >
                  {icon}
                  <span className="flex-1 truncate">{title}</span>
                  {letter && (
                    <span className="flex gap-1 max-md:hidden">
                      <Kbd>g</Kbd>
                      <Kbd>{letter}</Kbd>
                    </span>
                  )}
                </Command.Item>
              ))}
            </Command.List>
          </Command>
        </Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}
