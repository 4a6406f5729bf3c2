import { canUndo, type Run, wasCutShort } from '@/lib/domain/runs';
import { exitCodes } from '../../failure';
import { printable, report, table } from '../../output';
import type { CommonOptions, Session } from '../../session';
import { stopSignal } from '../../signals';

const PROGRESS_EVERY_MS = 250;
const LOG_EVERY_MS = 5_000;

function nextStep(run: Run): string | false {
  if (run.status === 'paused' || run.status === 'canary') return `Go on with: outdeck run resume ${run.id}`;
  return canUndo(run) && `Undo it with: outdeck restore --undo ${run.id}`;
}

function previewLines(run: Run): string[] {
  const rows = run.sample.map(({ id, state, topic, queue, key }) => [id, state, topic, queue, key]);
  return [
    run.historyToDelete > 0 ? `${run.historyToDelete} of them are sent: their history is deleted for good.` : '',
    run.oldestKeptAt ? `Retention reaches back to ${run.oldestKeptAt}.` : '',
    rows.length > 0 ? `\n${table(['id', 'state', 'topic', 'queue', 'key'], rows)}` : '',
  ];
}

export function renderRun(run: Run): string {
  const { outcomes } = run;
  return [
    run.summary,
    ...run.effects.map(({ message }) => `  ${message}`),
    ...run.skipped.map(({ message }) => `  Skipped: ${message}`),
    outcomes && `Its latest jobs: ${outcomes.completed} completed, ${outcomes.failed} failed, ${outcomes.open} open.`,
    run.note,
    ...run.warnings.map((warning) => `Warning: ${warning}`),
    ...(run.status === 'preview' ? previewLines(run) : [nextStep(run)]),
  ]
    .filter(Boolean)
    .join('\n');
}

function exitCodeOf(run: Run): number {
  if (run.status !== 'done' && run.status !== 'canary') return exitCodes.failed;
  if (wasCutShort(run)) return exitCodes.unavailable;
  const foundNone =
    run.query === null && run.skipped.some(({ code, count }) => code === 'gone' && count === run.matched);
  return foundNone ? exitCodes.failed : 0;
}

/** Works on a run until it ends or pauses, beside any worker, and then reports it. */
export async function finishRun(session: Session, options: CommonOptions, started: Run): Promise<void> {
  const [{ driveRun }, { viewRun, describeRun }] = await Promise.all([
    import('@/lib/operations/runs/drive'),
    import('@/lib/operations/runs/view'),
  ]);
  const { fleet, actor } = session.as.context;
  const caller = { outbox: fleet.outbox(session.outbox), actor };
  const stop = stopSignal();
  const { isTTY } = process.stderr;
  let [run, shownAt] = [started, 0];
  while (run.status === 'running' && !stop.aborted) {
    if (isTTY || Date.now() - shownAt > LOG_EVERY_MS) {
      const line = printable(`Run ${run.id}: ${run.summary} ${run.note ?? ''}`.trim());
      process.stderr.write(isTTY ? `\r\x1b[K${line.slice(0, process.stderr.columns - 1)}` : `${line}\n`);
      shownAt = Date.now();
    }
    const record = await driveRun(caller.outbox, run.id, PROGRESS_EVERY_MS);
    run = record.status === 'running' ? viewRun(caller, record) : await describeRun(caller, record);
  }
  if (isTTY) process.stderr.write('\r\x1b[K');
  report(options, run, renderRun);
  if (run.status === 'running')
    console.error(`A worker will go on with it. Stop it with: outdeck run cancel ${run.id}`);
  process.exitCode = exitCodeOf(run);
}
