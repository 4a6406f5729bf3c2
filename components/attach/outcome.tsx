import { CircleHelp } from 'lucide-react';
import { Badge } from '@/components/ui/badge';
import { CodeBlock } from '@/components/ui/code';
import { Notice } from '@/components/ui/notice';
import { Section } from '@/components/ui/page';
import { Empty } from '@/components/ui/states';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { describeMarker } from '@/lib/domain/attach/mapping';
import { describeMarkerChange } from '@/lib/domain/attach/switching';
import type { Preview, PreviewJob } from '@/lib/domain/attach/views';
import { FigureStats } from './figure-stats';
import { inFormWords } from './labels';

function Jobs({ jobs }: { jobs: PreviewJob[] }) {
  if (jobs.length === 0) return <Empty title="No row to show">Jobs appear here once the table holds a row.</Empty>;
  return (
    <Table label="Jobs that would result">
      <thead>
        <tr>
          <Th className="max-md:hidden">Row</Th>
          <Th>Queue</Th>
          <Th>Job name</Th>
          <Th className="max-md:hidden">Key</Th>
          <Th className="w-full">Data</Th>
        </tr>
      </thead>
      <tbody>
        {jobs.map((job, index) => (
          <Tr key={job.rowId ?? index}>
            <Td mono muted className="max-w-24 truncate max-md:hidden">
              {job.rowId}
            </Td>
            <Td mono className="wrap-break-word max-w-56 md:min-w-44">
              {job.queues.join(', ')}
            </Td>
            <Td mono className="max-w-36 truncate">
              {job.name}
            </Td>
            <Td mono className="max-w-24 truncate max-md:hidden">
              {job.key}
            </Td>
            <Td className="min-w-28 max-w-0">
              <div className="truncate font-mono text-xs" title={job.data}>
                {job.data}
              </div>
              {job.problem && (
                <div className="py-1 text-danger text-xs">
                  <Badge tone="danger">Stuck</Badge> {job.problem}
                </div>
              )}
            </Td>
          </Tr>
        ))}
      </tbody>
    </Table>
  );
}

/** What a mapping would lead to. */
export function Outcome({ preview }: { preview: Preview }) {
  const { mapping, figures, markerChange, jobs, jobsAreUnsent, notes, suggestedIndex, obstacles, questions } = preview;
  if (!mapping) {
    return (
      <Empty icon={CircleHelp} title="The table leaves something open">
        {questions.map(({ text }) => text).join(' ')} Answer in the form, and the jobs appear here.
      </Empty>
    );
  }
  return (
    <>
      {markerChange && <Notice tone="danger">{describeMarkerChange(markerChange)}</Notice>}
      {obstacles.map((obstacle) => (
        <Notice key={obstacle} tone="warning">
          Before a cut-over: {inFormWords(obstacle)}
        </Notice>
      ))}
      {figures && mapping.marker && <FigureStats figures={figures} sentNote="marked in the table" />}
      <Section
        title={jobsAreUnsent ? 'The first jobs' : 'Jobs that rows like these would become'}
        description={`Sent mark: ${describeMarker(mapping.marker)}.`}
      >
        <Jobs jobs={jobs} />
      </Section>
      {notes.length > 0 && (
        <Section title="Good to know">
          <ul className="flex list-disc flex-col gap-1.5 pl-4 text-muted">
            {notes.map((note) => (
              <li key={note}>{inFormWords(note)}</li>
            ))}
          </ul>
          {suggestedIndex && <CodeBlock text={suggestedIndex} />}
        </Section>
      )}
    </>
  );
}
