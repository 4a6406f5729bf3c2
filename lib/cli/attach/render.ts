import { describeMapping } from '@/lib/domain/attach/mapping';
import { describeMarkerChange } from '@/lib/domain/attach/switching';
import { type AttachmentView, type Figures, figureText, type Preview } from '@/lib/domain/attach/views';
import { table } from '../output';

const DATA_WIDTH = 60;

function figureCells(figures: Figures | null): string[] {
  if (!figures) return ['unknown', 'unknown', 'unknown', 'unknown'];
  const counts = (['pending', 'overdue', 'sent'] as const).map((name) => figureText(figures, name));
  return [...counts, figures.lagSeconds === null ? 'unknown' : `${Math.round(figures.lagSeconds)} s`];
}

function renderJobs({ jobs, jobsAreUnsent }: Preview): string[] {
  if (jobs.length === 0) return [];
  const rows = jobs.map(({ rowId, queues, name, key, data }) => [
    rowId,
    queues.join(', '),
    name,
    key,
    data.length > DATA_WIDTH ? `${data.slice(0, DATA_WIDTH)}…` : data,
  ]);
  const stuck = jobs.flatMap(({ rowId, problem }) =>
    problem ? [`Row ${rowId ?? ''} would be stuck. ${problem}`] : [],
  );
  const title = jobsAreUnsent ? 'The first jobs:' : 'Rows like these would become these jobs:';
  return [[title, table(['row', 'queue', 'job name', 'key', 'data'], rows), ...stuck].join('\n')];
}

export function renderPreview(preview: Preview): string {
  const { mapping, figures, markerChange, notes, suggestedIndex, obstacles } = preview;
  return [
    table(['part', 'comes from'], mapping ? describeMapping(mapping) : []),
    ...(mapping?.marker ? [table(['pending', 'overdue', 'sent', 'lag'], [figureCells(figures)])] : []),
    ...renderJobs(preview),
    ...(markerChange ? [`Warning: ${describeMarkerChange(markerChange)}`] : []),
    ...notes.map((note) => `Note: ${note}`),
    ...(suggestedIndex ? [`  ${suggestedIndex}`] : []),
    ...obstacles.map((obstacle) => `Before a cut-over: ${obstacle}`),
  ].reduce((text, block) => `${text}\n\n${block}`, `Table ${preview.table}`);
}

export function renderAttachments({ items }: { items: AttachmentView[] }): string {
  if (items.length === 0) return 'No table is attached. Start with: outdeck attach TABLE --observe';
  const rows = items.map((item) => [
    item.table,
    item.mode,
    ...figureCells(item.figures),
    item.handedOver.toLocaleString('en-US'),
  ]);
  const problems = items.flatMap((item) => item.problems.map((problem) => `${item.table}: ${problem}`));
  return [table(['table', 'mode', 'pending', 'overdue', 'sent', 'lag', 'handed over'], rows), ...problems].join('\n');
}
