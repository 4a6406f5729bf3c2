import type { ExperimentName } from '@/lib/domain/demo';

export interface Lesson {
  withOutbox: boolean;
  /** Where the process dies. */
  title: string;
  /** The steps in order. `null` is the death. */
  steps: (string | null)[];
  /** What to look for in the result, and why. */
  moral: string;
}

export const lessons: Record<ExperimentName, Lesson> = {
  'before-publish': {
    withOutbox: false,
    title: 'After the save, before the publish',
    steps: ['save order', 'COMMIT', null, 'queue.add'],
    moral: 'An order and no job. Nothing remembers that a job was due, so the order stays PROCESSING for ever.',
  },
  'after-publish': {
    withOutbox: false,
    title: 'After the publish, before the commit',
    steps: ['save order', 'queue.add', null, 'COMMIT'],
    moral: 'A job and no order. Postgres rolled back, but Redis cannot take the job back.',
  },
  'placing-before-commit': {
    withOutbox: true,
    title: 'Placing, before the commit',
    steps: ['save order', 'emit', null, 'COMMIT'],
    moral: 'Nothing changed and nothing sent. The order, the stock and the event roll back together.',
  },
  'cancelling-before-commit': {
    withOutbox: true,
    title: 'Cancelling, before the commit',
    steps: ['cancel order', 'put stock back', 'emit', null, 'COMMIT'],
    moral: 'Nothing changed and nothing sent. The order is still PLACED, and no refund is on its way.',
  },
  'after-commit': {
    withOutbox: true,
    title: 'After the commit',
    steps: ['save order', 'emit', 'COMMIT', null, 'relay'],
    moral: 'The row waits, and is sent after the restart. It was committed with the order, so it cannot be lost.',
  },
  'relay-before-mark': {
    withOutbox: true,
    title: 'The relay, between the send and the mark',
    steps: ['claim row', 'add job', null, 'mark sent'],
    moral:
      'One job, one effect. The row is still pending, so the next relay takes it again; a receipt in Redis shows that its job is there.',
  },
  'consumer-after-commit': {
    withOutbox: true,
    title: 'The consumer, after its commit',
    steps: ['record in inbox', 'refund', 'COMMIT', null, 'complete job'],
    moral:
      'The job runs again, and there is one refund. The inbox committed with the refund, so the repeat is skipped.',
  },
};
