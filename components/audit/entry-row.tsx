'use client';

import Link from 'next/link';
import { ChangedMessages } from '@/components/runs/changed-messages';
import { useOutbox } from '@/components/shell/session';
import { Badge } from '@/components/ui/badge';
import { Td, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import type { AuditEntry } from '@/lib/domain/audit';
import { outboxPath } from '@/lib/domain/links';

/** The page that shows what an entry is about, where there is one. */
function linkOf({ action, target, detail }: AuditEntry, outbox: string): string | undefined {
  if (typeof detail?.run === 'string') return outboxPath(outbox, 'runs', { run: detail.run });
  if (action === 'messages.edit') return outboxPath(outbox, 'messages', { message: target.replace('id:', '') });
  if (action.startsWith('queue.')) return outboxPath(outbox, 'queues');
  return /^(route|subscriptions)\./.test(action) ? outboxPath(outbox, 'routes') : undefined;
}

/** JSON as words: {"skipped": {"alreadySent": 2}} reads "skipped (already sent 2)". What is unset is left out. */
function inWords(value: unknown, separator: string): string {
  if (typeof value !== 'object' || value === null) return String(value ?? '');
  if (Array.isArray(value)) return value.map((item) => inWords(item, ', ')).join(', ');
  return Object.entries(value)
    .flatMap(([name, child]) => {
      const words = inWords(child, ', ');
      const label = name.replace(/(?<=[a-z])[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
      return words ? `${label} ${typeof child === 'object' ? `(${words})` : words}` : [];
    })
    .join(separator);
}

export function EntryRow({ entry }: { entry: AuditEntry }) {
  const outbox = useOutbox();
  const href = linkOf(entry, outbox);
  const { run, changed } = entry.detail ?? {};
  const who = (
    <>
      {entry.actor} {entry.actorKind !== 'person' && <Badge>{entry.actorKind}</Badge>}
    </>
  );
  return (
    <Tr className="*:py-2 *:align-baseline">
      <Td muted className="w-0 whitespace-nowrap max-md:hidden">
        <Time value={entry.at} />
      </Td>
      <Td className="wrap-anywhere w-60 max-md:hidden">{who}</Td>
      <Td mono className="w-0 whitespace-nowrap max-md:hidden">
        {entry.action}
      </Td>
      <Td className="wrap-anywhere">
        <p className="font-mono text-xs/5">
          <span className="font-semibold md:hidden">{entry.action} </span>
          {href ? (
            <Link href={href} className="link">
              {entry.target}
            </Link>
          ) : (
            entry.target
          )}
        </p>
        {entry.reason && <p>“{entry.reason}”</p>}
        <p className="text-muted text-xs/5">{inWords(entry.detail, ' · ')}</p>
        {typeof run === 'string' && Boolean(changed) && <ChangedMessages outbox={outbox} run={run} />}
        <p className="text-muted text-xs/5 md:hidden">
          <Time value={entry.at} /> · {who}
        </p>
      </Td>
    </Tr>
  );
}
