import { Routes } from '@/components/routes/routes';

export const metadata = { title: 'Routes' };

export default function RoutesPage() {
  return <Routes />;
}
