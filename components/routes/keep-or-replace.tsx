import { Button } from '@/components/ui/button';
import { Notice } from '@/components/ui/notice';

export type Choice = { keep?: true; replace?: true };

/** Asks what becomes of the queues that a new route would take topics from. */
export function KeepOrReplace({ question, onChoose }: { question: string; onChoose(choice: Choice): void }) {
  return (
    <Notice scrollTo tone="warning">
      {question}
      <div className="mt-2 mb-1 flex flex-wrap gap-2 text-fg">
        <Button size="sm" onClick={() => onChoose({ keep: true })}>
          Keep sending there too
        </Button>
        <Button size="sm" onClick={() => onChoose({ replace: true })}>
          Stop sending there
        </Button>
      </div>
    </Notice>
  );
}
