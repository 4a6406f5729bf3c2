'use client';

import { createContext, use } from 'react';
import { hasRole, type Role } from '@/lib/domain/actors';

export interface Session {
  viewer: { name: string; role: Role };
  outboxes: { name: string; environment: string | null }[];
  /** The one in the URL, or the one seen last on a page that names none. */
  outbox: string;
  demo: boolean;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  const session = use(SessionContext);
  if (!session) throw new Error('This component belongs inside the console shell.');
  return session;
}

export function useOutbox(): string {
  return useSession().outbox;
}

/** Whether to offer a control. The operations are what enforces the role. */
export function useCan(role: Role): boolean {
  return hasRole(useSession().viewer, role);
}
