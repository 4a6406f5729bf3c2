'use client';

import { useMutation } from '@tanstack/react-query';
import clsx from 'clsx';
import { ChevronRight, FlaskConical, Play, Skull } from 'lucide-react';
import { parseAsStringLiteral, useQueryState } from 'nuqs';
import { useState } from 'react';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Notice } from '@/components/ui/notice';
import { Empty, Loading } from '@/components/ui/states';
import { type ExperimentName, experimentNames, type Frame } from '@/lib/domain/demo';
import { Frames } from './frames';
import { type Lesson, lessons } from './lessons';

function Steps({ steps }: Pick<Lesson, 'steps'>) {
  const death = steps.indexOf(null);
  return (
    <ol aria-label="Steps" className="flex flex-wrap items-center gap-1 font-mono text-xs">
      {steps.map((step, index) => (
        <li key={step} className={clsx('flex items-center gap-1', index > death && 'text-muted')}>
          {index > 0 && <ChevronRight className="size-3 text-muted" />}
          {step ?? (
            <Badge tone="danger">
              <Skull /> SIGKILL
            </Badge>
          )}
        </li>
      ))}
    </ol>
  );
}

function Choices({ chosen, onChoose }: { chosen: ExperimentName; onChoose(name: ExperimentName): void }) {
  return (
    <div className="flex flex-col gap-3 self-start rounded-lg border p-1.5 pt-2.5">
      {[false, true].map((withOutbox) => (
        <div key={String(withOutbox)} className="flex flex-col gap-0.5">
          <p className="px-2.5 pb-0.5 text-muted text-xs">{withOutbox ? 'With the outbox' : 'Without an outbox'}</p>
          {experimentNames
            .filter((name) => lessons[name].withOutbox === withOutbox)
            .map((name) => (
              <button
                key={name}
                type="button"
                aria-pressed={name === chosen}
                onClick={() => onChoose(name)}
                className="cursor-pointer rounded-md px-2.5 py-1.5 text-left hover:bg-subtle/60 aria-pressed:bg-subtle aria-pressed:font-medium"
              >
                {lessons[name].title}
              </button>
            ))}
        </div>
      ))}
    </div>
  );
}

export function CrashLab({ redisIsUp }: { redisIsUp: boolean }) {
  const outbox = useOutbox();
  const allowed = useCan('operator');
  const [name, choose] = useQueryState('lab', parseAsStringLiteral(experimentNames).withDefault(experimentNames[0]));
  const [results, setResults] = useState<Partial<Record<ExperimentName, Frame[]>>>({});
  const run = useMutation(
    api.demo.experiment.mutationOptions({
      onSuccess: ({ frames }, input) => setResults((earlier) => ({ ...earlier, [input.name]: frames })),
    }),
  );
  const { title, steps, moral, withOutbox } = lessons[name];
  const frames = results[name];
  const running = run.isPending && run.variables.name === name;

  return (
    <div className="grid gap-x-6 gap-y-4 lg:grid-cols-[19.5rem_1fr]">
      <Choices chosen={name} onChoose={choose} />
      <div className="flex min-w-0 flex-col gap-3">
        <div className="flex flex-wrap items-center justify-between gap-3">
          <div className="flex flex-col gap-1">
            <h3 className="font-medium">{title}</h3>
            <Steps steps={steps} />
          </div>
          <Button
            busy={running}
            disabled={!allowed || !redisIsUp || run.isPending}
            onClick={() => run.mutate({ outbox, name })}
          >
            <Play /> Run and kill
          </Button>
        </div>
        {running ? (
          <Loading rows={5} />
        ) : frames ? (
          <>
            <Frames frames={frames} />
            <Notice tone={withOutbox ? 'success' : 'warning'}>{moral}</Notice>
          </>
        ) : (
          <Empty icon={FlaskConical} title="What will be left?">
            {redisIsUp
              ? 'Run it to see orders, outbox and queue side by side, before and after the crash.'
              : 'The lab needs Redis. Start it above.'}
          </Empty>
        )}
      </div>
    </div>
  );
}
