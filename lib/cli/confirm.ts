import { OutdeckError } from '@/lib/domain/errors';

/** Asks before a change. Without a terminal nobody can answer, so only `--yes` goes on. */
export async function confirmOrStop(question: string, options: { yes?: boolean }): Promise<void> {
  if (options.yes) return;
  if (!process.stdin.isTTY)
    throw new OutdeckError('BAD_INPUT', `${question} Nothing was changed: pass --yes to confirm.`);
  const { confirm } = await import('@clack/prompts');
  const answer = await confirm({ message: question, initialValue: false, output: process.stderr });
  if (answer !== true) throw new OutdeckError('CONFLICT', 'Cancelled. Nothing was changed.');
}
