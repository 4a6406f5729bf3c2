'use client';

import { useMutation } from '@tanstack/react-query';
import { Plus } from 'lucide-react';
import { useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { Section } from '@/components/ui/page';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { parseDuration } from '@/lib/domain/durations';
import { formatDuration } from '@/lib/domain/format';
import type { Retention } from '@/lib/domain/retention';
import { spanText } from './spans';

/** Without a pattern it is the rule for all other topics; with an empty one, a new rule. */
interface Rule {
  pattern: string | undefined;
  keepSeconds: number;
}

interface RuleDialogProps {
  rule: Rule;
  onClose(): void;
}

function KeepDialog({ rule, onClose }: RuleDialogProps) {
  const outbox = useOutbox();
  const [pattern, setPattern] = useState(rule.pattern);
  const [keep, setKeep] = useState(spanText(rule.keepSeconds));
  const onSuccess = () => {
    toast.success('The retention period is saved.');
    onClose();
  };
  const save = useMutation(api.retention.set.mutationOptions({ onSuccess, meta: { inlineError: true } }));
  const isShorter = (parseDuration(keep) ?? Infinity) < rule.keepSeconds * 1_000;
  return (
    <Confirm
      title={rule.pattern === '' ? 'Add a rule' : `Change the period for ${rule.pattern ?? 'all other topics'}`}
      action="Save"
      busy={save.isPending}
      error={save.error}
      onClose={onClose}
      onConfirm={() => save.mutate({ outbox, pattern, keep })}
    >
      {rule.pattern === '' && (
        <Field label="Topics" hint="A topic, or a pattern such as order-*.">
          <Input required className="font-mono" value={pattern} onChange={(event) => setPattern(event.target.value)} />
        </Field>
      )}
      <Field label="Keep for" hint="Counted from sending or discarding, such as 12h or 30d.">
        <Input required value={keep} onChange={(event) => setKeep(event.target.value)} />
      </Field>
      {isShorter && <Notice tone="warning">The next pass deletes what is older. That cannot be undone.</Notice>}
    </Confirm>
  );
}

function RemoveDialog({ pattern, onClose }: { pattern: string; onClose(): void }) {
  const outbox = useOutbox();
  const remove = useMutation(api.retention.unset.mutationOptions({ onSuccess: onClose, meta: { inlineError: true } }));
  return (
    <Confirm
      danger
      title={`Remove the rule for ${pattern}?`}
      description="Its topics fall under the other rules. If those keep less, the next pass deletes the difference."
      action="Remove rule"
      busy={remove.isPending}
      error={remove.error}
      onClose={onClose}
      onConfirm={() => remove.mutate({ outbox, pattern })}
    />
  );
}

export function Policy({ retention: { rules, keepSeconds } }: { retention: Retention }) {
  const isAdmin = useCan('admin');
  const [edited, setEdited] = useState<Rule>();
  const [removed, setRemoved] = useState<string>();
  const others = rules.length > 0 ? 'All other topics' : 'All topics';
  return (
    <Section
      title="Policy"
      description="How long a message stays searchable and replayable after it was sent or discarded."
      actions={
        isAdmin && (
          <Button onClick={() => setEdited({ pattern: '', keepSeconds })}>
            <Plus /> Add rule
          </Button>
        )
      }
    >
      <Table label="Retention policy">
        <thead>
          <tr>
            <Th>Topics</Th>
            <Th numeric>Kept for</Th>
            {isAdmin && (
              <Th className="w-0 md:w-40">
                <span className="sr-only">Actions</span>
              </Th>
            )}
          </tr>
        </thead>
        <tbody>
          {[...rules, { pattern: undefined, keepSeconds }].map((rule) => (
            <Tr key={rule.pattern ?? ''}>
              <Td mono={Boolean(rule.pattern)} className="wrap-anywhere">
                {rule.pattern ?? others}
              </Td>
              <Td numeric>{formatDuration(rule.keepSeconds * 1_000)}</Td>
              {isAdmin && (
                <Td numeric>
                  {rule.pattern && (
                    <Button
                      variant="ghost"
                      size="sm"
                      aria-label={`Remove ${rule.pattern}`}
                      onClick={() => setRemoved(rule.pattern)}
                    >
                      Remove
                    </Button>
                  )}
                  <Button
                    variant="ghost"
                    size="sm"
                    aria-label={`Change ${rule.pattern ?? others}`}
                    onClick={() => setEdited(rule)}
                  >
                    Change
                  </Button>
                </Td>
              )}
            </Tr>
          ))}
        </tbody>
      </Table>
      {edited && <KeepDialog rule={edited} onClose={() => setEdited(undefined)} />}
      {removed && <RemoveDialog pattern={removed} onClose={() => setRemoved(undefined)} />}
    </Section>
  );
}
