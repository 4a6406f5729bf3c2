'use client';

import type { ReactNode } from 'react';
import { Button } from '@/components/ui/button';
import { CodeBlock } from '@/components/ui/code';
import { Dialog, DialogFooter, type DialogProps } from '@/components/ui/dialog';

export function ShownOnce({ secret, children, ...dialog }: DialogProps & { secret: string; children?: ReactNode }) {
  return (
    <Dialog {...dialog}>
      <CodeBlock text={secret} />
      {children}
      <DialogFooter>
        <Button variant="primary" onClick={dialog.onClose}>
          Done
        </Button>
      </DialogFooter>
    </Dialog>
  );
}
