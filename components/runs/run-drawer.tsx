'use client';

import Link from 'next/link';
import { Drawer } from '@/components/ui/drawer';
import { Fact, Facts } from '@/components/ui/facts';
import { Section } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { ERASED } from '@/lib/domain/erased-values';
import { formatDuration, plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import { DEFAULT_MAX_FAILURES, type Run } from '@/lib/domain/runs';
import { ChangedMessages } from './changed-messages';
import { RunState, useRun } from './run-progress';

function RunLink({ outbox, id }: { outbox: string; id: string }) {
  return (
    <Link className="link" href={outboxPath(outbox, 'runs', { run: id })}>
      run {id}
    </Link>
  );
}

function RunFacts({ outbox, run }: { outbox: string; run: Run }) {
  const { query, startedAt, finishedAt, options } = run;
  return (
    <Facts>
      <Fact label="Selection">
        {query === null ? (
          `${plural(run.matched, 'message')} by id`
        ) : query.includes(ERASED) ? (
          <span className="font-mono text-xs">{query}</span>
        ) : (
          <Link className="link font-mono text-xs" href={outboxPath(outbox, 'messages', { q: query })}>
            {query}
          </Link>
        )}
      </Fact>
      {options.undo && (
        <Fact label="Undoes">
          <RunLink outbox={outbox} id={options.undo} />
        </Fact>
      )}
      {run.undoneBy && (
        <Fact label="Undone by">
          <RunLink outbox={outbox} id={run.undoneBy} />
        </Fact>
      )}
      {options.queue && (
        <Fact label="To queue">
          <span className="font-mono text-xs">{options.queue}</span>
        </Fact>
      )}
      {run.action === 'replay' && (
        <>
          <Fact label="Mode">
            {options.mode === 'reprocess'
              ? 'Reprocess: the work runs again'
              : 'Redeliver: an inbox skips finished work'}
          </Fact>
          <Fact label="Pauses after">{plural(options.maxFailures ?? DEFAULT_MAX_FAILURES, 'failed job')}</Fact>
        </>
      )}
      <Fact label="By">{run.actor}</Fact>
      {run.reason && <Fact label="Reason">{run.reason}</Fact>}
      {startedAt && (
        <Fact label="Started">
          <Time value={startedAt} />
        </Fact>
      )}
      {startedAt && finishedAt && (
        <Fact label="Took">{formatDuration(Date.parse(finishedAt) - Date.parse(startedAt))}</Fact>
      )}
    </Facts>
  );
}

function Sample({ outbox, run }: { outbox: string; run: Run }) {
  if (run.sample.length === 0) return null;
  return (
    <Section title="Its first messages">
      <Table label="Its first messages">
        <thead>
          <tr>
            <Th>Id</Th>
            <Th>Topic</Th>
            <Th>Key</Th>
            <Th>Was</Th>
          </tr>
        </thead>
        <tbody>
          {run.sample.map((message) => (
            <Tr key={message.id}>
              <Td mono>
                <Link className="link" href={outboxPath(outbox, 'messages', { message: message.id })}>
                  {message.id}
                </Link>
              </Td>
              <Td mono className="max-w-48 truncate">
                {message.topic}
              </Td>
              <Td mono muted className="max-w-32 truncate">
                {message.key ?? '–'}
              </Td>
              <Td muted>{message.state}</Td>
            </Tr>
          ))}
        </tbody>
      </Table>
    </Section>
  );
}

export function RunDrawer({ outbox, id, onClose }: { outbox: string; id: string; onClose(): void }) {
  const query = useRun(outbox, id);
  return (
    <Drawer title={`Run ${id}${query.data ? `: ${query.data.action}` : ''}`} onClose={onClose}>
      <Loaded query={query}>
        {(run) => (
          <>
            <RunState outbox={outbox} run={run} />
            <RunFacts outbox={outbox} run={run} />
            <Sample outbox={outbox} run={run} />
            {run.changed > 0 && <ChangedMessages outbox={outbox} run={run.id} />}
          </>
        )}
      </Loaded>
    </Drawer>
  );
}
