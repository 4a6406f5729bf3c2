'use client';

import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useRef } from 'react';
import { Button } from '@/components/ui/button';
import { CodeBlock } from '@/components/ui/code';
import { Confirm } from '@/components/ui/confirm';
import { Dialog, DialogFooter } from '@/components/ui/dialog';
import { useReason } from '@/components/ui/reason';

export interface Secret {
  title: string;
  description: string;
  text: string;
  note?: ReactNode;
}

interface SecretDialogProps {
  title: string;
  description: string;
  action: string;
  danger?: boolean;
  make(reason: string | undefined): Promise<Secret>;
  onClose(): void;
  children?: ReactNode;
}

/** A form that makes a secret and then shows it. The secret cannot be shown again, so no stray click may close it. */
export function SecretDialog({ make, onClose, children, ...form }: SecretDialogProps) {
  const { reason, reasonField } = useReason();
  // A second submit can arrive before React has disabled the button.
  const isMaking = useRef(false);
  const making = useMutation({
    mutationFn: () => make(reason),
    onError() {
      isMaking.current = false;
    },
    meta: { inlineError: true },
  });

  if (!making.data) {
    return (
      <Confirm
        {...form}
        keepOnOutsideClick
        onConfirm={() => {
          if (!isMaking.current) making.mutate();
          isMaking.current = true;
        }}
        busy={making.isPending}
        error={making.error}
        onClose={() => isMaking.current || onClose()}
      >
        {children}
        {reasonField}
      </Confirm>
    );
  }
  const { title, description, text, note } = making.data;
  return (
    <Dialog title={title} description={description} onClose={onClose} keepOnOutsideClick>
      <CodeBlock text={text} />
      {note && <p className="text-muted">{note}</p>}
      <DialogFooter>
        {/* This button can appear under the second half of a double click on the form's button. */}
        <Button variant="primary" onClick={(event) => event.detail < 2 && onClose()}>
          Done
        </Button>
      </DialogFooter>
    </Dialog>
  );
}
