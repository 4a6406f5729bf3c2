import { type Choices, choicesShape, type Question, questionWithFlag } from '@/lib/domain/attach/choices';
import { OutdeckError } from '@/lib/domain/errors';
import { flagOf } from '@/lib/domain/flags';
import { complaintOf } from '@/lib/domain/input-problems';
import { printable } from '../output';

function parseJobOptions(text: unknown): unknown {
  try {
    return typeof text === 'string' ? JSON.parse(text) : undefined;
  } catch {
    throw new OutdeckError('BAD_INPUT', `--job-options must be JSON, such as '{"attempts":5}'.`);
  }
}

/** The flags that were given, checked, with any complaint naming its flag. */
export function choicesFrom(flags: Readonly<Record<string, unknown>>): Choices {
  const parsed = choicesShape.strip().safeParse({ ...flags, jobOptions: parseJobOptions(flags.jobOptions) });
  if (parsed.success) return parsed.data;
  const complaints = parsed.error.issues.map((issue) => {
    const [choice, ...inside] = issue.path;
    return [flagOf(choice as keyof Choices), ...inside, complaintOf(issue)].join(' ');
  });
  throw new OutdeckError('BAD_INPUT', complaints.join('\n'));
}

/** Asks the first question in a terminal. Where nobody can answer, names the flags for all of them. */
export async function answerNext(questions: Question[], options: { yes?: boolean; json?: boolean }): Promise<Choices> {
  const [question] = questions;
  if (!question || !process.stdin.isTTY || options.yes || options.json) {
    throw new OutdeckError('BAD_INPUT', questions.map(questionWithFlag).join('\n'));
  }
  const { select, text } = await import('@clack/prompts');
  const prompt = { message: printable(question.text), output: process.stderr };
  const answer =
    question.options.length > 0
      ? await select({ ...prompt, options: question.options.map((value) => ({ value, label: printable(value) })) })
      : await text({ ...prompt, validate: (value) => (value?.trim() ? undefined : 'Type a value.') });
  if (typeof answer !== 'string') throw new OutdeckError('CONFLICT', 'Cancelled. Nothing was changed.');
  return choicesFrom({ [question.choice]: answer });
}
