import { LiveMap } from '@/components/map/live-map';

export const metadata = { title: 'Map' };

export default function MapPage() {
  return <LiveMap />;
}
