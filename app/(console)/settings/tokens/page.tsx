import { AdminsOnly } from '@/components/access/roles';
import { Tokens } from '@/components/access/tokens';

export const metadata = { title: 'API tokens' };

export default function TokensPage() {
  return (
    <AdminsOnly title={metadata.title}>
      <Tokens />
    </AdminsOnly>
  );
}
