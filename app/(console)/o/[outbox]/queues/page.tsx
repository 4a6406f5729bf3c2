import { Queues } from '@/components/queues/queues';

export const metadata = { title: 'Queues' };

export default function QueuesPage() {
  return <Queues />;
}
