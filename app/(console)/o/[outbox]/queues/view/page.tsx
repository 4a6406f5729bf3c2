import { QueuePage } from '@/components/queues/queue-page';

export const metadata = { title: 'Queue' };

export default function OneQueuePage() {
  return <QueuePage />;
}
