import { Unreached } from '@/components/runs/unreached';
import { Notice } from '@/components/ui/notice';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { plural } from '@/lib/domain/format';
import type { Run } from '@/lib/domain/runs';

const SAMPLE_ROWS = 3;

/** What a run will do, before it starts. */
export function Preview({ run }: { run: Run }) {
  return (
    <div className="flex flex-col gap-2.5">
      <div role="status">
        <p className="font-medium">{run.summary}</p>
        {run.effects.map(({ code, message }) => code !== 'history-deleted' && <p key={code}>{message}</p>)}
        {run.skipped.map(({ code, message }) => (
          <p key={code} className="text-warning">
            Skipped: {message}
          </p>
        ))}
        {run.query !== null && run.remaining > 0 && (
          <p className="text-muted">The selection is frozen: messages that match later are left alone.</p>
        )}
        {run.oldestKeptAt && (
          <p className="text-muted">
            Retention reaches back to <Time value={run.oldestKeptAt} />. Anything older cannot be replayed.
          </p>
        )}
      </div>
      {run.warnings.map((warning) => (
        <Notice key={warning} tone="warning">
          {warning}
        </Notice>
      ))}
      {run.sample.length > 0 && (
        <Table label="Sample" className="table-fixed">
          <thead>
            <tr>
              <Th className="w-24">{run.remaining > SAMPLE_ROWS ? 'Sample' : 'Id'}</Th>
              <Th>Topic</Th>
              <Th>Queue</Th>
              <Th className="max-sm:hidden">Key</Th>
            </tr>
          </thead>
          <tbody className="font-mono text-xs [&_td]:h-8 [&_td]:truncate">
            {run.sample.slice(0, SAMPLE_ROWS).map(({ id, topic, queue, key }) => (
              <Tr key={id}>
                <Td muted>{id}</Td>
                <Td>{topic}</Td>
                <Td>{queue}</Td>
                <Td className="max-sm:hidden">{key}</Td>
              </Tr>
            ))}
          </tbody>
        </Table>
      )}
      <Unreached run={run} />
      {run.historyToDelete > 0 && (
        <Notice tone="danger">
          This deletes the history of {plural(run.historyToDelete, 'sent message')} for good. That cannot be undone.
        </Notice>
      )}
    </div>
  );
}
