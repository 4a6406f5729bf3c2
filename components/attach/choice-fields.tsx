'use client';

import { useState } from 'react';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { type Option, Select } from '@/components/ui/select';
import { type ChoiceName, type Choices, choicesShape, type Question } from '@/lib/domain/attach/choices';
import { complaintOf } from '@/lib/domain/input-problems';
import { choiceLabels } from './labels';

export interface ChoiceProps {
  name: ChoiceName;
  choices: Choices;
  questions: Question[];
  /** What applies while nothing is chosen. */
  proposed: string | null | undefined;
  onChoose(name: ChoiceName, value: unknown): void;
}

const UNCHOSEN = '';

function Asked({ name, questions }: Pick<ChoiceProps, 'name' | 'questions'>) {
  const question = questions.find(({ choice }) => choice === name);
  return question && <p className="text-warning text-xs">{question.text}</p>;
}

export function ChoiceSelect({ options, ...props }: ChoiceProps & { options: Option<string>[] }) {
  const { name, choices, questions, proposed, onChoose } = props;
  const chosen = choices[name] as string | undefined;
  const asked = questions.some(({ choice }) => choice === name);
  const automatic = chosen === undefined && proposed ? proposed : 'Automatic';
  return (
    <Field label={choiceLabels[name]}>
      <Select
        value={chosen ?? UNCHOSEN}
        onChange={(value) => onChoose(name, value || undefined)}
        options={[{ value: UNCHOSEN, label: asked ? 'Choose…' : automatic }, ...options]}
        className={asked ? 'border-warning' : undefined}
      />
      <Asked {...props} />
    </Field>
  );
}

function readTyped(name: ChoiceName, text: string): { value: unknown } | { problem: string } {
  if (text.trim() === '') return { value: undefined };
  try {
    const parsed = choicesShape.shape[name].safeParse(name === 'jobOptions' ? JSON.parse(text) : text);
    if (parsed.success) return { value: parsed.data };
    return { problem: parsed.error.issues.map((issue) => [...issue.path, complaintOf(issue)].join(' ')).join(' ') };
  } catch {
    return { problem: 'This is not JSON. Write it like {"attempts": 5}.' };
  }
}

/** Takes effect when it is left or on Enter. Until it holds a good value, it keeps its form from being submitted. */
export function ChoiceInput(props: ChoiceProps) {
  const { name, choices, proposed, onChoose } = props;
  const [problem, setProblem] = useState<string>();
  const chosen = choices[name];
  const inForce = typeof chosen === 'object' ? JSON.stringify(chosen) : (chosen ?? '');
  // Only text that is being typed, or was refused, differs from the choice. Another field can replace that choice.
  const [draft, setDraft] = useState<string>();
  const commit = (input: HTMLInputElement): void => {
    const read = readTyped(name, input.value);
    const found = 'problem' in read ? read.problem : undefined;
    setProblem(found);
    input.setCustomValidity(found ?? '');
    if (!('value' in read) || draft === undefined) return;
    onChoose(name, read.value);
    setDraft(undefined);
  };
  return (
    <Field label={choiceLabels[name]} error={problem}>
      <Input
        value={draft ?? inForce}
        onChange={(event) => setDraft(event.target.value)}
        placeholder={proposed ?? undefined}
        spellCheck={false}
        onBlur={(event) => commit(event.currentTarget)}
        onKeyDown={(event) => event.key === 'Enter' && commit(event.currentTarget)}
      />
      <Asked {...props} />
    </Field>
  );
}
