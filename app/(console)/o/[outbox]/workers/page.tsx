import { Workers } from '@/components/workers/workers';

export const metadata = { title: 'Workers' };

export default function WorkersPage() {
  return <Workers />;
}
