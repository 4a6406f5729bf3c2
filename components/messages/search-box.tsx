'use client';

import { Autocomplete } from '@base-ui/react/autocomplete';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Search, X } from 'lucide-react';
import { useId, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Kbd } from '@/components/ui/code';
import { Notice } from '@/components/ui/notice';
import type { Suggestions } from '@/lib/domain/messages';
import { checkQuery } from '@/lib/domain/query/parse';
import { MAX_QUERY_LENGTH, type QueryProblem } from '@/lib/domain/query/terms';

/** A query with its faulty part marked, and how to fix it. */
function Mistake({ id, q, problem: { start, end, problem, hint } }: { id: string; q: string; problem: QueryProblem }) {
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

type Suggestion = Suggestions['items'][number];

export function SearchBox({ q, onSearch }: { q: string; onSearch(q: string): void }) {
  const outbox = useOutbox();
  const input = useRef<HTMLInputElement>(null);
  const mistakeId = useId();
  const [draft, setDraft] = useState({ of: q, text: q });
  const [caret, setCaret] = useState(q.length);
  const [open, setOpen] = useState(false);
  if (draft.of !== q) setDraft({ of: q, text: q });
  const { text } = draft;
  const problem = text === q ? checkQuery(q) : undefined;

  // The answer carries its text, because an answer for earlier keystrokes stays on show until the next arrives.
  const { data: offer } = useQuery({
    queryKey: ['suggestions', outbox, text, caret],
    queryFn: async ({ signal }) => ({
      text,
      ...(await api.messages.suggest.call({ outbox, q: text, caret }, { signal })),
    }),
    enabled: open,
    placeholderData: keepPreviousData,
    staleTime: 30_000,
  });
  const items = offer?.items ?? [];

  function search(next: string): void {
    setOpen(false);
    setDraft({ of: q, text: next.trim() });
    onSearch(next.trim());
  }

  function accept({ insert, kind }: Suggestion): void {
    if (!offer) return;
    const head = offer.text.slice(0, offer.start) + insert;
    const next = head + offer.text.slice(offer.end);
    if (kind === 'value') {
      search(next);
      return;
    }
    flushSync(() => setDraft({ of: q, text: next }));
    input.current?.setSelectionRange(head.length, head.length);
    setCaret(head.length);
  }

  return (
    <search className="flex min-w-0 flex-col gap-2">
      <form
        className="relative"
        onSubmit={(event) => {
          event.preventDefault();
          search(text);
        }}
      >
        <Autocomplete.Root
          mode="none"
          items={items}
          value={text}
          open={open && items.length > 0}
          openOnInputClick
          itemToStringValue={(item: Suggestion) => item.insert}
          onOpenChange={(next, { reason }) => reason !== 'item-press' && setOpen(next)}
          onValueChange={(next, { reason }) => {
            if (reason === 'item-press' || reason === 'escape-key') return;
            setDraft({ of: q, text: next });
            setCaret(input.current?.selectionStart ?? next.length);
          }}
        >
          <Search className="pointer-events-none absolute top-2.5 left-3 size-4 text-muted" />
          <Autocomplete.Input
            ref={input}
            aria-label="Search messages"
            aria-invalid={problem !== undefined}
            aria-describedby={problem && mistakeId}
            placeholder="An id, a key, or a query such as topic:order-* after:2h"
            maxLength={MAX_QUERY_LENGTH}
            enterKeyHint="search"
            autoCapitalize="none"
            spellCheck={false}
            onSelect={({ currentTarget }) => setCaret(currentTarget.selectionStart ?? 0)}
            onBlur={() => setOpen(false)}
            onKeyDown={({ key, currentTarget }) =>
              key === 'Escape' && !(open && items.length > 0) && currentTarget.blur()
            }
            className="control h-9 w-full px-9! font-mono placeholder:font-sans"
          />
          <Autocomplete.Portal>
            <Autocomplete.Positioner sideOffset={4} align="start">
              <Autocomplete.Popup className="popup w-(--anchor-width) max-w-xl">
                <Autocomplete.List aria-label="Suggestions" className="max-h-(--available-height) overflow-y-auto p-1">
                  {(item: Suggestion) => (
                    <Autocomplete.Item
                      key={item.insert}
                      value={item}
                      onClick={() => accept(item)}
                      className="popup-item text-xs"
                    >
                      <span className="min-w-20 max-w-full shrink-0 truncate font-mono">{item.label}</span>
                      <span className="truncate text-muted">{item.hint}</span>
                    </Autocomplete.Item>
                  )}
                </Autocomplete.List>
              </Autocomplete.Popup>
            </Autocomplete.Positioner>
          </Autocomplete.Portal>
        </Autocomplete.Root>
        <div className="absolute inset-y-0 right-1 flex min-w-7 items-center justify-center">
          {text ? (
            <Button variant="ghost" size="icon" aria-label="Clear the search" onClick={() => search('')}>
              <X />
            </Button>
          ) : (
            <Kbd>/</Kbd>
          )}
        </div>
      </form>
      {problem && <Mistake id={mistakeId} q={q} problem={problem} />}
    </search>
  );
}
