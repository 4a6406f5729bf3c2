import type { RouterClient } from '@orpc/server';
import { canUndo, type Run, wasCutShort } from '@/lib/domain/runs';
import { confirmOrStop } from '../../confirm';
import { exitCodes } from '../../failure';
import { operate, stopSignal } from '../../operate';
import type { CommonOptions } from '../../options';
import { printable, report, table } from '../../output';

const PROGRESS_EVERY_MS = 250;
const LOG_EVERY_MS = 5_000;

async function loadOperations() {
  const [{ runs, workOnRun }, { messageActions }] = await Promise.all([
    import('@/lib/operations/runs'),
    import('@/lib/operations/messages/actions'),
  ]);
  return { runs, workOnRun, messages: messageActions };
}

export interface RunSession {
  api: RouterClient<Awaited<ReturnType<typeof loadOperations>>>;
  outbox: string;
}

export function withRuns(options: CommonOptions, work: (session: RunSession) => Promise<void>): Promise<void> {
  return operate(options, loadOperations(), (api, outbox) => work({ api, outbox }));
}

function nextStep(run: Run): string | false {
  if (run.status === 'paused' || run.status === 'canary') return `Go on with: outdeck run resume ${run.id}`;
  if (run.action === 'erase' && run.status === 'done') return `This receipt is run ${run.id}, and is in the audit log.`;
  if (run.undoneBy) return `Run ${run.undoneBy} undid it.`;
  return canUndo(run) && `Undo it with: outdeck restore --undo ${run.id}`;
}

function previewLines(run: Run): string[] {
  const rows = run.sample.map(({ id, state, topic, queue, key }) => [id, state, topic, queue, key]);
  return [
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
    ...run.unreached.map(({ message }) => `  Not reached: ${message}`),
    outcomes && `Its latest jobs: ${outcomes.completed} completed, ${outcomes.failed} failed, ${outcomes.open} open.`,
    run.note,
    ...run.warnings.map((warning) => `Warning: ${warning}`),
    ...(run.status === 'preview' ? previewLines(run) : [nextStep(run)]),
  ]
    .filter(Boolean)
    .join('\n');
}

/** Whether starting a preview would do anything. An erasure also removes traces where no message matches. */
const hasWork = (run: Run): boolean => run.remaining > 0 || run.action === 'erase';

export function reportPreview(options: CommonOptions, run: Run): void {
  const offer = hasWork(run) ? `\n\nTo act on exactly these within an hour: outdeck run start ${run.id}` : '';
  report(options, run, () => `${renderRun(run)}${offer}`);
}

function exitCodeOf(run: Run): number {
  if (run.status !== 'done' && run.status !== 'canary') return exitCodes.failed;
  if (wasCutShort(run)) return exitCodes.unavailable;
  if (run.unreached.some(({ code }) => code === 'running-jobs' || code === 'captured-rows')) return exitCodes.failed;
  const foundNone =
    run.query === null && run.skipped.some(({ code, count }) => code === 'gone' && count === run.matched);
  return foundNone ? exitCodes.failed : 0;
}

/** Works on a run until it ends or pauses, beside any worker, and then reports it. */
export async function finishRun({ api, outbox }: RunSession, options: CommonOptions, started: Run): Promise<void> {
  const stop = stopSignal();
  const { isTTY } = process.stderr;
  let [run, shownAt] = [started, 0];
  while (run.status === 'running' && !stop.aborted) {
    if (isTTY || Date.now() - shownAt > LOG_EVERY_MS) {
      const line = printable(`Run ${run.id}: ${run.summary} ${run.note ?? ''}`.trim());
      process.stderr.write(isTTY ? `\r\x1b[K${line.slice(0, process.stderr.columns - 1)}` : `${line}\n`);
      shownAt = Date.now();
    }
    run = await api.workOnRun({ outbox, id: run.id, forMs: PROGRESS_EVERY_MS });
  }
  if (isTTY) process.stderr.write('\r\x1b[K');
  report(options, run, renderRun);
  if (run.status === 'running')
    console.error(`A worker will go on with it. Stop it with: outdeck run cancel ${run.id}`);
  process.exitCode = exitCodeOf(run);
}

export interface StartOptions extends CommonOptions {
  reason?: string;
  rate?: number;
  yes?: boolean;
}

/** Shows a preview, asks, and sees the run through. */
export async function confirmAndRun(session: RunSession, options: StartOptions, run: Run): Promise<void> {
  if (!options.yes && run.status === 'preview' && hasWork(run)) {
    if (!options.json) console.error(printable(renderRun(run)));
    await confirmOrStop(`Go on with this ${run.action}?`, options);
  } else for (const warning of run.warnings) console.error(printable(`Warning: ${warning}`));
  if (run.status !== 'preview') console.error(`Run ${run.id} was started before, at ${run.startedAt}.`);
  const input = { outbox: session.outbox, id: run.id, reason: options.reason, ratePerSecond: options.rate };
  await finishRun(session, options, await session.api.runs.start(input));
}
