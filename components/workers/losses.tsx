import Link from 'next/link';
import { CountCell } from '@/components/queues/cells';
import { Badge } from '@/components/ui/badge';
import { Section } from '@/components/ui/page';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import type { Incident } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';

export function Losses({ outbox, incidents }: { outbox: string; incidents: Incident[] }) {
  return (
    <Section
      title="Redis losses"
      description="When Redis loses jobs that it had confirmed, workers notice and send the unfinished ones again."
    >
      {incidents.length === 0 ? (
        <p className="rounded-lg border px-3 py-2.5 text-muted">None on record.</p>
      ) : (
        <Table label="Redis losses">
          <thead>
            <tr>
              <Th>Noticed</Th>
              <Th>Queue</Th>
              <Th numeric>Jobs</Th>
              <Th>Outcome</Th>
            </tr>
          </thead>
          <tbody>
            {incidents.map(({ id, noticedAt, queue, messages, resent }) => (
              <Tr key={id}>
                <Td muted>
                  <Time value={noticedAt} relative />
                </Td>
                <Td mono className="wrap-anywhere">
                  {queue}
                </Td>
                <CountCell count={messages} />
                <Td className="whitespace-nowrap">
                  {resent ? (
                    'Sent again'
                  ) : (
                    <Link href={outboxPath(outbox, 'messages', { q: `cause:failed ${formatTerm('queue', queue)}` })}>
                      <Badge tone="danger">Left stuck</Badge>
                    </Link>
                  )}
                </Td>
              </Tr>
            ))}
          </tbody>
        </Table>
      )}
    </Section>
  );
}
