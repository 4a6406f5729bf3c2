import type { ReactNode } from 'react';
import { readSession } from '@/components/shell/read-session';
import { Shell } from '@/components/shell/shell';

export default async function ConsoleLayout({ children }: { children: ReactNode }) {
  return <Shell {...(await readSession())}>{children}</Shell>;
}
