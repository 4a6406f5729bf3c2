import type { RouterClient } from '@orpc/server';
import { type Choices, choicesShape, mergeChoices, type Question, questionWithFlag } from '@/lib/domain/attach/choices';
import {
  describeMarkerChange,
  RELAY_RUNS_AGAIN,
  RELAY_STILL_RUNS,
  STOP_RELAY_NEXT,
} from '@/lib/domain/attach/switching';
import { describeDetached, type Preview } from '@/lib/domain/attach/views';
import { OutdeckError } from '@/lib/domain/errors';
import { complaintOf, flagOf } from '@/lib/domain/input-problems';
import type { attachments } from '@/lib/operations/attachments';
import { confirmOrStop } from '../confirm';
import type { CommonOptions } from '../options';
import { printable, report } from '../output';
import { renderAttachments, renderPreview } from './render';

function parseJobOptions(text: unknown): unknown {
  try {
    return typeof text === 'string' ? JSON.parse(text) : undefined;
  } catch {
    throw new OutdeckError('BAD_INPUT', `--job-options must be JSON, such as '{"attempts":5}'.`);
  }
}

/** The flags that were given, checked, with any complaint naming its flag. */
function choicesFrom(flags: Readonly<Record<string, unknown>>): Choices {
  const parsed = choicesShape.strip().safeParse({ ...flags, jobOptions: parseJobOptions(flags.jobOptions) });
  if (parsed.success) return parsed.data;
  const complaints = parsed.error.issues.map((issue) => {
    const [choice, ...inside] = issue.path;
    return [flagOf(choice as keyof Choices), ...inside, complaintOf(issue)].join(' ');
  });
  throw new OutdeckError('BAD_INPUT', complaints.join('\n'));
}

/** Asks the first question in a terminal. Where nobody can answer, names the flags for all of them. */
async function answerNext(questions: Question[], options: { yes?: boolean; json?: boolean }): Promise<Choices> {
  const [question] = questions;
  if (!question || !process.stdin.isTTY || options.yes || options.json) {
    throw new OutdeckError('BAD_INPUT', questions.map(questionWithFlag).join('\n'));
  }
  const { select, text } = await import('@clack/prompts');
  const prompt = { message: printable(question.text), output: process.stderr };
  const answer =
    question.options.length > 0
      ? await select({ ...prompt, options: question.options.map((value) => ({ value, label: printable(value) })) })
      : await text({ ...prompt, validate: (value) => (value?.trim() ? undefined : 'Type a value.') });
  if (typeof answer !== 'string') throw new OutdeckError('CONFLICT', 'Cancelled. Nothing was changed.');
  return choicesFrom({ [question.choice]: answer });
}

export type AttachOptions = CommonOptions & {
  yes?: boolean;
  dryRun?: boolean;
  observe?: boolean;
  reset?: boolean;
  changeMarker?: boolean;
  reason?: string;
};

type Api = RouterClient<typeof attachments>;

function cutOverQuestion({ table, mode, mapping, markerChange }: Preview): string {
  if (mode === 'relaying')
    return `${markerChange ? `${describeMarkerChange(markerChange)} ` : ''}Relay ${table} with this mapping from now on?`;
  if (mapping?.marker) return `Has the old relay of ${table} stopped, so that Outdeck can take over?`;
  return `Confirm first: ${RELAY_STILL_RUNS} Attach ${table}?`;
}

export async function runAttach(api: Api, outbox: string, table: string, options: AttachOptions): Promise<void> {
  const input = { outbox, table, reset: options.reset, choices: choicesFrom({ ...options }) };
  let preview = await api.preview(input);
  while (options.observe ? !preview.mapping : preview.questions.length > 0) {
    input.choices = mergeChoices(input.choices, await answerNext(preview.questions, options));
    preview = await api.preview(input);
  }
  if (options.dryRun) return report(options, preview, () => `${renderPreview(preview)}\n\nNothing was changed.`);

  if (options.observe) {
    return report(options, await api.observe({ ...input, reason: options.reason }), (observed) => {
      const next = observed.mode
        ? 'Observing. The figures are in the console and in: outdeck attachments'
        : 'This role cannot record anything, so the console will not list the table. Run this again for new figures.';
      return `${renderPreview(observed)}\n\n${next}`;
    });
  }

  if (preview.obstacles.length > 0) throw new OutdeckError('CONFLICT', preview.obstacles.join('\n'));
  if (!options.json) console.log(`${printable(renderPreview(preview))}\n`);
  await confirmOrStop(printable(cutOverQuestion(preview)), options);
  const hasMarker = Boolean(preview.mapping?.marker);
  const attached = await api.cutOver({
    ...input,
    version: preview.version,
    reason: options.reason,
    oldRelayStopped: hasMarker,
    oldRelayRunning: !hasMarker,
    // --yes alone never resends rows. Only a person who has just read their number can agree to that.
    changeMarker: options.changeMarker ?? (!options.yes && preview.markerChange !== null),
  });
  const next = hasMarker || preview.mode === 'relaying' ? '' : `\n${STOP_RELAY_NEXT}`;
  report(options, attached, () => `Attached ${attached.table}. Its rows flow while this runs: outdeck worker${next}`);
}

export async function runDetach(api: Api, outbox: string, table: string, options: AttachOptions): Promise<void> {
  const plan = await api.detach({ outbox, table, dryRun: true });
  const planned = describeDetached(plan, 'planned');
  const first = plan.captured ? ` Confirm first: ${RELAY_RUNS_AGAIN}` : '';
  if (options.dryRun) return report(options, plan, () => `${planned} Nothing was changed.`);
  await confirmOrStop(printable(`${planned}${first} Detach ${plan.table}?`), options);
  const done = await api.detach({ outbox, table, reason: options.reason });
  report(options, done, () => `Detached ${done.table}. ${describeDetached(done, 'done')}`);
}

export async function runAttachments(api: Api, outbox: string, options: CommonOptions): Promise<void> {
  report(options, await api.list({ outbox }), renderAttachments);
}
