import { redirect } from 'next/navigation';
import { Unavailable } from '@/components/sign-in/unavailable';
import { currentOutage } from '@/lib/auth/authenticate';
import { localPath } from '@/lib/domain/access';
import { webRuntime } from '@/lib/runtime/web';

export const metadata = { title: 'Unavailable' };

export default async function UnavailablePage({ searchParams }: { searchParams: Promise<Record<string, unknown>> }) {
  const { next } = await searchParams;
  const outage = await currentOutage(webRuntime());
  return outage ? <Unavailable {...outage} /> : redirect(localPath(next));
}
