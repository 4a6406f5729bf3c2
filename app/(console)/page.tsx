import { redirect } from 'next/navigation';
import { Fleet } from '@/components/fleet/fleet';
import { readSession } from '@/components/shell/read-session';
import { outboxPath } from '@/lib/domain/links';

export const metadata = { title: 'All outboxes' };

export default async function FleetPage() {
  const [first, ...others] = (await readSession()).outboxes;
  if (first && others.length === 0) redirect(outboxPath(first.name));
  return <Fleet />;
}
