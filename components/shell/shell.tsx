'use client';

import { useQuery, useQueryClient } from '@tanstack/react-query';
import { Menu, Search } from 'lucide-react';
import { useParams, useRouter } from 'next/navigation';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { Button } from '@/components/ui/button';
import { Kbd } from '@/components/ui/code';
import { Drawer } from '@/components/ui/drawer';
import { AccountMenu } from './account-menu';
import { Help, useShortcuts } from './help';
import { Navigation } from './navigation';
import { OutboxSwitcher } from './outbox-switcher';
import { pagesOf } from './pages';
import { Palette } from './palette';
import { FirstPassword } from './password';
import { type Session, SessionContext, useSession } from './session';

function Frame({ children }: { children: ReactNode }) {
  const pages = pagesOf(useSession());
  const router = useRouter();
  const [overlay, setOverlay] = useState<'palette' | 'help' | 'menu'>();
  const close = (): void => setOverlay(undefined);

  function search(): void {
    const box = document.querySelector<HTMLInputElement>('search input');
    box?.focus();
    box?.select();
    if (!box) setOverlay('palette');
  }

  useShortcuts({
    '$mod+k': () => setOverlay(overlay === 'palette' ? undefined : 'palette'),
    '/': search,
    // Many keyboards need Shift for a slash.
    'Shift+/': search,
    'Shift+?': () => setOverlay('help'),
    ...Object.fromEntries(pages.map(({ letter, href }) => [`g ${letter}`, () => router.push(href)])),
  });

  return (
    <div className="flex min-h-dvh max-md:flex-col">
      <a href="#content" className="popup fixed -top-24 left-2 z-30 px-3 py-2 focus:top-2">
        Skip to content
      </a>
      <aside className="sticky top-0 flex h-dvh w-56 shrink-0 flex-col gap-3 border-r p-3 max-md:hidden">
        <OutboxSwitcher />
        <button
          type="button"
          onClick={() => setOverlay('palette')}
          className="flex h-8 shrink-0 items-center gap-2.5 rounded-md border bg-surface px-2 text-muted hover:border-line-strong"
        >
          <Search className="size-3.5" />
          <span className="flex-1 text-left">Find…</span>
          <Kbd>⌘ K</Kbd>
        </button>
        <Navigation />
        <AccountMenu onHelp={() => setOverlay('help')} />
      </aside>
      <header className="sticky top-0 z-20 flex h-12 items-center gap-2 border-b bg-canvas px-2.5 md:hidden">
        <OutboxSwitcher />
        <Button
          variant="ghost"
          size="icon"
          className="ml-auto size-9"
          aria-label="Find"
          onClick={() => setOverlay('palette')}
        >
          <Search />
        </Button>
        <Button variant="ghost" size="icon" className="size-9" aria-label="Menu" onClick={() => setOverlay('menu')}>
          <Menu />
        </Button>
      </header>
      <main id="content" className="min-w-0 flex-1 bg-surface">
        {children}
      </main>
      {overlay === 'menu' && (
        <Drawer title="Menu" onClose={close} footer={<AccountMenu onHelp={() => setOverlay('help')} />}>
          <Navigation onNavigate={close} />
        </Drawer>
      )}
      {overlay === 'palette' && <Palette onClose={close} />}
      {overlay === 'help' && <Help onClose={close} />}
    </div>
  );
}

const ROLE_CHECK_MS = 5_000;

/** Follows the viewer's role, which an admin may change while this tab is open. */
function useCurrentViewer(atLoad: Session['viewer']): Session['viewer'] {
  const queryClient = useQueryClient();
  const me = useQuery(api.people.me.queryOptions({ refetchInterval: ROLE_CHECK_MS }));
  const { name, role } = me.data ?? atLoad;
  const shownRole = useRef(role);
  useEffect(() => {
    if (shownRole.current === role) return;
    shownRole.current = role;
    toast.info(`Your role is now ${role}.`);
    // What was loaded under the old role may hold masked values.
    const meKey = JSON.stringify(api.people.me.queryKey());
    void queryClient.resetQueries({ predicate: ({ queryKey }) => JSON.stringify(queryKey) !== meKey });
  }, [role, queryClient]);
  return { name, role };
}

export function Shell({ children, ...session }: Omit<Session, 'outbox'> & { children: ReactNode }) {
  const viewer = useCurrentViewer(session.viewer);
  const named = useParams<{ outbox?: string }>().outbox;
  const [last, setLast] = useState(session.outboxes[0]?.name ?? 'default');
  const outbox = session.outboxes.find(({ name }) => encodeURIComponent(name) === named)?.name ?? last;
  if (outbox !== last) setLast(outbox);
  return (
    <SessionContext value={{ ...session, viewer, outbox }}>
      {/* A new role starts the page afresh, which closes any dialog that the old role opened. */}
      <Frame key={viewer.role}>{children}</Frame>
      <FirstPassword />
    </SessionContext>
  );
}
