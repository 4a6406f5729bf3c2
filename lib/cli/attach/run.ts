import { call } from '@orpc/server';
import { mergeChoices } from '@/lib/domain/attach/choices';
import { describeDetached } from '@/lib/domain/attach/views';
import { OutdeckError } from '@/lib/domain/errors';
import { attachments } from '@/lib/operations/attachments';
import { confirmOrStop } from '../confirm';
import { printable, report } from '../output';
import type { CommonOptions, Session } from '../session';
import { answerNext, choicesFrom } from './answers';
import { renderAttachments, renderPreview } from './render';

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
