'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Section } from '@/components/ui/page';
import { useReason } from '@/components/ui/reason';
import { describeReset, RESET_WARNING } from '@/lib/domain/reset';

function ResetDialog({ onClose }: { onClose(): void }) {
  const outbox = useOutbox();
  const [typed, setTyped] = useState('');
  const { reason, reasonField } = useReason();
  const reset = useMutation(
    api.reset.mutationOptions({
      meta: { inlineError: true },
      onSuccess(totals) {
        toast.success(describeReset(totals));
        onClose();
      },
    }),
  );
  return (
    <Confirm
      title="Reset the outbox?"
      description={RESET_WARNING}
      action="Empty the outbox"
      danger
      disabled={typed.trim() !== outbox}
      busy={reset.isPending}
      error={reset.error}
      onClose={onClose}
      onConfirm={() => reset.mutate({ outbox, reason, confirm: true })}
    >
      <Field label="Name of the outbox" hint={`Type “${outbox}” to confirm. This cannot be undone.`}>
        <Input required autoComplete="off" value={typed} onChange={(event) => setTyped(event.target.value)} />
      </Field>
      {reasonField}
    </Confirm>
  );
}

export function Reset() {
  const [isResetting, setIsResetting] = useState(false);
  return (
    <Section
      title="Reset"
      description="For development and tests: empties the outbox and keeps its configuration."
      actions={<Button onClick={() => setIsResetting(true)}>Reset the outbox</Button>}
    >
      {isResetting && <ResetDialog onClose={() => setIsResetting(false)} />}
    </Section>
  );
}
