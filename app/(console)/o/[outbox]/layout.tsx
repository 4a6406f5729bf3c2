import { notFound } from 'next/navigation';
import type { ReactNode } from 'react';
import { readSession } from '@/components/shell/read-session';

export default async function OutboxLayout(props: { params: Promise<{ outbox: string }>; children: ReactNode }) {
  const [{ outbox }, { outboxes }] = await Promise.all([props.params, readSession()]);
  if (!outboxes.some(({ name }) => encodeURIComponent(name) === outbox)) notFound();
  return props.children;
}
