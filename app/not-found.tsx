'use client';

import { Compass } from 'lucide-react';
import { ButtonLink } from '@/components/ui/button';
import { Empty } from '@/components/ui/states';

export default function NotFound() {
  return (
    <main className="mx-auto max-w-md px-4 pt-[20dvh]">
      <Empty icon={Compass} title="There is no such page" action={<ButtonLink href="/">Go to the console</ButtonLink>}>
        The link may be mistyped, or name an outbox that this console does not have.
      </Empty>
    </main>
  );
}
