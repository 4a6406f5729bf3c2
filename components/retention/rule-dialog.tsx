'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { client } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { useReason } from '@/components/ui/reason';
import { durationText } from '@/lib/domain/durations';
import { describeShortening, type Policy, type Shortening } from '@/lib/domain/retention';

export interface RuleEdit {
  kind: 'add' | 'change' | 'remove';
  /** Undefined for the default period. */
  pattern: string | undefined;
  keepSeconds: number;
  /** The policy as it was when the dialog opened. */
  seen: Policy;
}

/** Saves at once, unless that would shorten a period. Then it shows what would be deleted, and asks again. */
export function RuleDialog({ edit, onClose }: { edit: RuleEdit; onClose(): void }) {
  const outbox = useOutbox();
  const { kind, seen } = edit;
  const [form, setForm] = useState({ pattern: edit.pattern, keep: durationText(edit.keepSeconds * 1_000) });
  const { pattern, keep } = form;
  const [counted, setCounted] = useState<{ form: typeof form; shortening: Shortening }>();
  const shortening = counted?.form === form ? counted.shortening : undefined;
  const { reason, reasonField } = useReason();

  const send = (dryRun: boolean) =>
    kind === 'remove'
      ? client.retention.unset({ outbox, pattern: pattern ?? '', reason, seen, dryRun })
      : client.retention.set({ outbox, pattern, keep, reason, seen, dryRun });
  const save = useMutation({
    meta: { inlineError: true },
    async mutationFn(): Promise<void> {
      const found = shortening ? undefined : (await send(true)).shortening;
      if (found) return setCounted({ form, shortening: found });
      await send(false);
      toast.success(kind === 'remove' ? `The rule for ${pattern} is removed.` : 'The retention period is saved.');
      onClose();
    },
  });

  const hasRule = kind === 'add' && seen.rules.some((rule) => rule.pattern === pattern?.trim());
  const titles = {
    add: 'Add a rule',
    change: `Change the period for ${pattern ?? 'all other topics'}`,
    remove: `Remove the rule for ${pattern}?`,
  };
  const firstAction = kind === 'remove' ? 'Remove rule' : 'Save';
  return (
    <Confirm
      title={titles[kind]}
      description={kind === 'remove' && 'Its topics will fall under the other rules.'}
      action={shortening ? 'Shorten the period' : firstAction}
      danger={shortening !== undefined}
      secondStep={shortening !== undefined}
      busy={save.isPending}
      disabled={hasRule}
      error={save.error}
      onClose={onClose}
      onConfirm={() => save.mutate()}
    >
      {kind === 'add' && (
        <Field
          label="Topics"
          hint="A topic, or a pattern such as order-*."
          error={hasRule && 'This pattern has a rule. Change that one.'}
        >
          <Input
            required
            className="font-mono"
            value={pattern}
            onChange={(event) => setForm({ keep, pattern: event.target.value })}
          />
        </Field>
      )}
      {kind !== 'remove' && (
        <Field label="Keep for" hint="Counted from sending or discarding, such as 12h, 30d or 6 months.">
          <Input required value={keep} onChange={(event) => setForm({ pattern, keep: event.target.value })} />
        </Field>
      )}
      {reasonField}
      {shortening && <Notice tone="warning">{describeShortening(shortening)}</Notice>}
    </Confirm>
  );
}
