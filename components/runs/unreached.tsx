import { Notice } from '@/components/ui/notice';
import type { Run } from '@/lib/domain/runs';

/** Where an erasure's data may remain. What it found stands out from what is true of every erasure. */
export function Unreached({ run }: { run: Run }) {
  if (run.unreached.length === 0) return null;
  return (
    <section aria-label="Not reached" className="flex flex-col gap-2 border-t pt-3">
      <p className="font-medium">Not reached</p>
      {run.unreached.map(({ code, count, message }) =>
        count > 0 ? (
          <Notice key={code} tone="warning">
            {message}
          </Notice>
        ) : (
          <p key={code} className="text-muted">
            {message}
          </p>
        ),
      )}
    </section>
  );
}
