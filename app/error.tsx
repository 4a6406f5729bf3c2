'use client';

import { Failed } from '@/components/ui/states';

export default function PageError({ error }: { error: Error & { digest?: string } }) {
  // Next.js keeps the text of a server's error from the browser, and gives a digest that is also in the log.
  const shown = error.digest ? new Error(`The server failed. Its log has the cause under ${error.digest}.`) : error;
  return (
    <main className="mx-auto max-w-md px-4 pt-[20dvh]">
      <Failed error={shown} onRetry={() => window.location.reload()} />
    </main>
  );
}
