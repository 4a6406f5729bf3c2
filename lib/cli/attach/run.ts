import { call } from '@orpc/server';
import { type Choices, choicesShape, mergeChoices, type Question, questionWithFlag } from '@/lib/domain/attach/choices';
import { describeDetached } from '@/lib/domain/attach/views';
import { OutdeckError } from '@/lib/domain/errors';
import { complaintOf, flagOf } from '@/lib/domain/input-problems';
import { attachments } from '@/lib/operations/attachments';
import { confirmOrStop } from '../confirm';
import { printable, report } from '../output';
import type { CommonOptions, Session } from '../session';
import { renderAttachments, renderPreview } from './render';

function parseJobOptions(text: unknown): unknown {
  try {
    return typeof text === 'string' ? JSON.parse(text) : undefined;
  } catch {
    throw new OutdeckError('BAD_INPUT', `--job-options must be JSON, such as '{"attempts":5}'.`);
  }
}

/** The flags that were given, checked, with any complaint naming its flag. */
export function choicesFrom(flags: Readonly<Record<string, unknown>>): Choices {
  const parsed = choicesShape.strip().safeParse({ ...flags, jobOptions: parseJobOptions(flags.jobOptions) });
  if (parsed.success) return parsed.data;
  const complaints = parsed.error.issues.map((issue) => {
    const [choice, ...inside] = issue.path;
    return [flagOf(choice as keyof Choices), ...inside, complaintOf(issue)].join(' ');
  });
  throw new OutdeckError('BAD_INPUT', complaints.join('\n'));
}

/** Asks the first question in a terminal. Where nobody can answer, names the flags for all of them. */
export async function answerNext(questions: Question[], options: { yes?: boolean; json?: boolean }): Promise<Choices> {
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

export type AttachOptions = CommonOptions & { yes?: boolean; dryRun?: boolean; observe?: boolean; reset?: boolean };

export async function runAttach({ outbox, as }: Session, table: string, options: AttachOptions): Promise<void> {
  const input = { outbox, table, reset: options.reset, choices: choicesFrom({ ...options }) };
  let preview = await call(attachments.preview, input, as);
  while (options.observe ? !preview.mapping : preview.questions.length > 0) {
    input.choices = mergeChoices(input.choices, await answerNext(preview.questions, options));
    preview = await call(attachments.preview, input, as);
  }
  if (options.dryRun) return report(options, preview, () => `${renderPreview(preview)}\n\nNothing was changed.`);

  if (options.observe) {
    return report(options, await call(attachments.observe, input, as), (observed) => {
      const next = observed.mode
        ? 'Observing. The figures are in the console and in: outdeck attachments'
        : 'This role cannot record anything, so the console will not list the table. Run this again for new figures.';
      return `${renderPreview(observed)}\n\n${next}`;
    });
  }

  if (preview.obstacles.length > 0) throw new OutdeckError('CONFLICT', preview.obstacles.join('\n'));
  if (!options.json) console.log(`${printable(renderPreview(preview))}\n`);
  const question =
    preview.mode === 'relaying'
      ? `Relay ${preview.table} with this mapping from now on?`
      : `Has the old relay of ${preview.table} stopped, so that Outdeck can take over?`;
  await confirmOrStop(printable(question), options);
  const attached = await call(attachments.cutOver, { ...input, oldRelayStopped: true }, as);
  report(options, attached, () => `Attached ${attached.table}. Its rows flow while this runs: outdeck worker`);
}

export async function runDetach({ outbox, as }: Session, table: string, options: AttachOptions): Promise<void> {
  const plan = await call(attachments.detach, { outbox, table, dryRun: true }, as);
  const planned = describeDetached(plan, 'planned');
  if (options.dryRun) return report(options, plan, () => `${planned} Nothing was changed.`);
  await confirmOrStop(printable(`${planned} Detach ${plan.table}?`), options);
  const done = await call(attachments.detach, { outbox, table }, as);
  report(options, done, () => `Detached ${done.table}. ${describeDetached(done, 'done')}`);
}

export async function runAttachments({ outbox, as }: Session, options: CommonOptions): Promise<void> {
  report(options, await call(attachments.list, { outbox }, as), renderAttachments);
}
