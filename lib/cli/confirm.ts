import { OutdeckError } from '@/lib/domain/errors';
import { printable } from './output';

const cancelled = (): OutdeckError => new OutdeckError('CONFLICT', 'Cancelled. Nothing was changed.');

/** Asks before a change. Without a terminal nobody can answer, so only `--yes` goes on. */
export async function confirmOrStop(question: string, options: { yes?: boolean }): Promise<void> {
  if (options.yes) return;
  if (!process.stdin.isTTY)
    throw new OutdeckError('BAD_INPUT', `${question} Nothing was changed: pass --yes to confirm.`);
  const { confirm } = await import('@clack/prompts');
  const answer = await confirm({ message: printable(question), initialValue: false, output: process.stderr });
  if (answer !== true) throw cancelled();
}

/** Asks at the terminal, and gives the key of the chosen answer. */
export async function chooseOrStop<Key extends string>(question: string, answers: Record<Key, string>): Promise<Key> {
  const { select } = await import('@clack/prompts');
  const options = Object.entries<string>(answers).map(([value, label]) => ({ value, label }));
  const answer = await select<string>({ message: printable(question), options, output: process.stderr });
  if (typeof answer !== 'string') throw cancelled();
  return answer as Key;
}

/** Makes a change that its operation may refuse until someone has seen what it replaces, and asks if it does. */
export async function confirmIfAsked<Seen, Result>(
  options: { yes?: boolean },
  change: (seen?: Seen) => Promise<Result>,
  prompt = 'Replace it?',
): Promise<Result> {
  try {
    return await change();
  } catch (error) {
    const { decisionIn } = await import('@/lib/domain/seen');
    const decision = decisionIn<Seen>(error);
    if (!decision) throw error;
    await confirmOrStop(`${decision.question} ${prompt}`, options);
    return change(decision.seen);
  }
}
