import { Notice } from '@/components/ui/notice';
import type { QueryProblem } from '@/lib/domain/query/problem';

/** A query with its faulty part marked, and how to mend it. */
export function Mistake({
  id,
  q,
  problem: { start, end, problem, hint },
}: {
  id: string;
  q: string;
  problem: QueryProblem;
}) {
  return (
    <Notice tone="danger">
      <p className="whitespace-pre-wrap font-mono text-muted text-xs/6">
        {q.slice(0, start)}
        <mark className="bg-transparent text-danger underline decoration-wavy underline-offset-4">
          {q.slice(start, end)}
        </mark>
        {q.slice(end)}
      </p>
      <p id={id}>
        {problem} <span className="text-fg">{hint}</span>
      </p>
    </Notice>
  );
}
