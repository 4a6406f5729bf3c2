import { Retention } from '@/components/retention/retention';

export const metadata = { title: 'Retention' };

export default function RetentionPage() {
  return <Retention />;
}
