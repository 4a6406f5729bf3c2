'use client';

import { Keyboard, LockKeyhole, LogOut } from 'lucide-react';
import Link from 'next/link';
import { useTheme } from 'next-themes';
import { toast } from 'sonner';
import { errorMessage } from '@/components/api/client';
import { postAuth } from '@/components/sign-in/card';
import { Menu, MenuChoice, MenuItem, MenuSeparator } from '@/components/ui/menu';
import { setZone, useZone } from '@/components/ui/time-zone';
import { useSession } from './session';

export const themes = [
  { value: 'system', label: 'System' },
  { value: 'light', label: 'Light' },
  { value: 'dark', label: 'Dark' },
] as const;

export const zones = [
  { value: 'local', label: 'Local time' },
  { value: 'utc', label: 'UTC' },
] as const;

async function signOut(): Promise<void> {
  await postAuth('sign-out');
  window.location.assign('/sign-in');
}

export function AccountMenu({ onHelp }: { onHelp(): void }) {
  const { viewer } = useSession();
  const { theme = 'system', setTheme } = useTheme();
  const zone = useZone();

  return (
    <Menu
      align="start"
      trigger={
        <button
          type="button"
          title="Account"
          className="flex items-center gap-2 rounded-md p-1.5 text-left hover:bg-line/60"
        >
          <span
            aria-hidden
            className="flex size-6 shrink-0 items-center justify-center rounded-full bg-line font-medium text-xs uppercase"
          >
            {[...viewer.name][0]}
          </span>
          <span className="min-w-0 text-xs">
            <span className="block truncate font-medium">{viewer.name}</span>
            <span className="block text-muted">
              {viewer.role} · {zone === 'utc' ? 'UTC' : 'local time'}
            </span>
          </span>
        </button>
      }
    >
      <MenuChoice label="Theme" value={theme} onChange={setTheme} options={themes} />
      <MenuSeparator />
      <MenuChoice label="Times" value={zone} onChange={setZone} options={zones} />
      <MenuSeparator />
      <MenuItem onClick={onHelp}>
        <Keyboard /> Keyboard shortcuts
      </MenuItem>
      <MenuItem render={<Link href="/settings/password" prefetch={false} />}>
        <LockKeyhole /> Password
      </MenuItem>
      <MenuItem onClick={() => signOut().catch((error: Error) => toast.error(errorMessage(error)))}>
        <LogOut /> Sign out
      </MenuItem>
    </Menu>
  );
}
