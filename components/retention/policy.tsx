'use client';

import { Plus } from 'lucide-react';
import { useState } from 'react';
import { useCan } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Section } from '@/components/ui/page';
import { ActionsTh, Table, Td, Th, Tr } from '@/components/ui/table';
import { formatDuration } from '@/lib/domain/format';
import type { Retention } from '@/lib/domain/retention';
import { RuleDialog, type RuleEdit } from './rule-dialog';

export function Policy({ retention: { rules, keepSeconds } }: { retention: Retention }) {
  const isAdmin = useCan('admin');
  const [edit, setEdit] = useState<RuleEdit>();
  const seen = { rules, keepSeconds };
  const others = rules.length > 0 ? 'All other topics' : 'All topics';
  return (
    <Section
      title="Policy"
      description="How long a message stays searchable and replayable after it was sent or discarded."
      actions={
        isAdmin && (
          <Button onClick={() => setEdit({ kind: 'add', pattern: '', keepSeconds, seen })}>
            <Plus /> Add rule
          </Button>
        )
      }
    >
      <Table label="Retention policy">
        <thead>
          <tr>
            <Th>Topics</Th>
            <Th numeric>Kept for</Th>
            {isAdmin && <ActionsTh className="w-0 md:w-40" />}
          </tr>
        </thead>
        <tbody>
          {[...rules, { pattern: undefined, keepSeconds }].map((rule) => (
            <Tr key={rule.pattern ?? ''}>
              <Td mono={Boolean(rule.pattern)} className="wrap-anywhere">
                {rule.pattern ?? others}
              </Td>
              <Td numeric>{formatDuration(rule.keepSeconds * 1_000)}</Td>
              {isAdmin && (
                <Td numeric>
                  {rule.pattern && (
                    <Button
                      variant="ghost"
                      size="sm"
                      aria-label={`Remove ${rule.pattern}`}
                      onClick={() => setEdit({ kind: 'remove', ...rule, seen })}
                    >
                      Remove
                    </Button>
                  )}
                  <Button
                    variant="ghost"
                    size="sm"
                    aria-label={`Change ${rule.pattern ?? others}`}
                    onClick={() => setEdit({ kind: 'change', ...rule, seen })}
                  >
                    Change
                  </Button>
                </Td>
              )}
            </Tr>
          ))}
        </tbody>
      </Table>
      {edit && <RuleDialog edit={edit} onClose={() => setEdit(undefined)} />}
    </Section>
  );
}
