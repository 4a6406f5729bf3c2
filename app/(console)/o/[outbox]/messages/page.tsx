import { Messages } from '@/components/messages/messages';

export const metadata = { title: 'Messages' };

export default function MessagesPage() {
  return <Messages />;
}
