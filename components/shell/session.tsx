'use client';

import { createContext, use } from 'react';
import { hasRole, type Role } from '@/lib/domain/actors';

export interface Session {
  viewer: { name: string; role: Role };
  outboxes: { name: string; environment: string | null }[];
  /** The outbox in the URL. On a page whose URL names none, the outbox that was open last. */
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

/** Whether to offer a control. The server enforces the role in any case. */
export function useCan(role: Role): boolean {
  return hasRole(useSession().viewer, role);
}
