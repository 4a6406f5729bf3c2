import { People } from '@/components/access/people';
import { AdminsOnly } from '@/components/access/roles';

export const metadata = { title: 'People' };

export default function PeoplePage() {
  return (
    <AdminsOnly title={metadata.title}>
      <People />
    </AdminsOnly>
  );
}
