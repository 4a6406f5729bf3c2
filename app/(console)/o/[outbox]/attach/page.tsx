import { Attachments } from '@/components/attach/attachments';

export const metadata = { title: 'Attach' };

export default function AttachPage() {
  return <Attachments />;
}
