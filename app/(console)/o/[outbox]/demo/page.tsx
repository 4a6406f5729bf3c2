import { Demo } from '@/components/demo/demo';

export const metadata = { title: 'Demo' };

export default function DemoPage() {
  return <Demo />;
}
