'use client';

import { Menu as BaseMenu } from '@base-ui/react/menu';
import clsx from 'clsx';
import { Check, ChevronDown } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Button } from '@/components/ui/button';
import { Menu, MenuChoice, MenuItem, MenuSeparator } from '@/components/ui/menu';
import { formatEstimate } from '@/lib/domain/counts';
import type { Facet, Facets } from '@/lib/domain/messages';
import { PeriodDialog } from './period-dialog';
import { chosenValues, type FacetField, periodOf, type QueryProps, withTerms, withValueToggled } from './query-text';

const periods = [
  { value: '', label: 'Any time' },
  { value: 'after:15m', label: 'Last 15 minutes' },
  { value: 'after:1h', label: 'Last hour' },
  { value: 'after:6h', label: 'Last 6 hours' },
  { value: 'after:24h', label: 'Last 24 hours' },
  { value: 'after:7d', label: 'Last 7 days' },
];

function Filter({ label, active, children }: { label: string; active: boolean; children: ReactNode }) {
  const trigger = (
    <Button size="sm" className={clsx(!active && 'border-dashed text-muted shadow-none')}>
      <span className="max-w-44 truncate first-letter:uppercase">{label}</span>
      <ChevronDown />
    </Button>
  );
  return (
    <Menu align="start" trigger={trigger}>
      {children}
    </Menu>
  );
}

function FacetFilter({ field, facet = [], q, onSearch }: QueryProps & { field: FacetField; facet: Facet | undefined }) {
  const chosen = chosenValues(q, field);
  const values = [...new Set([...facet.map(({ value }) => value), ...chosen])];
  if (values.length === 0) return null;
  return (
    <Filter label={chosen.length > 0 ? `${field}: ${chosen.join(', ')}` : field} active={chosen.length > 0}>
      {values.map((value) => (
        <BaseMenu.CheckboxItem
          key={value}
          checked={chosen.includes(value)}
          onCheckedChange={() => onSearch(withValueToggled(q, field, value))}
          className="popup-item text-xs"
        >
          <Check className={clsx(!chosen.includes(value) && 'invisible')} />
          <span className="flex-1 truncate pr-3 font-mono">{value}</span>
          <span className="text-muted tabular-nums">
            {facet.filter((counted) => counted.value === value).map(formatEstimate)}
          </span>
        </BaseMenu.CheckboxItem>
      ))}
    </Filter>
  );
}

export function Filters({ facets, q, onSearch }: QueryProps & { facets: Facets | undefined }) {
  const [choosing, setChoosing] = useState(false);
  const period = periodOf(q);
  const setPeriod = (terms: string): void => onSearch(withTerms(q, ['after', 'before'], terms));
  return (
    <>
      <Filter label={periods.find(({ value }) => value === period)?.label ?? 'Chosen period'} active={period !== ''}>
        <MenuChoice label="Committed" value={period} onChange={setPeriod} options={periods} />
        <MenuSeparator />
        <MenuItem onClick={() => setChoosing(true)}>Choose a period…</MenuItem>
      </Filter>
      {(['queue', 'topic', 'tenant', 'progress', 'cause'] as const).map((field) => (
        <FacetFilter key={field} field={field} facet={facets?.[field]} q={q} onSearch={onSearch} />
      ))}
      {choosing && <PeriodDialog q={q} onChoose={setPeriod} onClose={() => setChoosing(false)} />}
    </>
  );
}
