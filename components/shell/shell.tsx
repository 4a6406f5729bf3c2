'use client';

import { useParams } from 'next/navigation';
import { type ReactNode, useState } from 'react';
import { Frame } from './frame';
import { type Session, SessionContext } from './session';

export function Shell({ children, ...session }: Omit<Session, 'outbox'> & { children: ReactNode }) {
  const named = useParams<{ outbox?: string }>().outbox;
  const [last, setLast] = useState(session.outboxes[0]?.name ?? 'default');
  const outbox = session.outboxes.find(({ name }) => encodeURIComponent(name) === named)?.name ?? last;
  if (outbox !== last) setLast(outbox);
  return (
    <SessionContext value={{ ...session, outbox }}>
      <Frame>{children}</Frame>
    </SessionContext>
  );
}
