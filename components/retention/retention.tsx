'use client';

import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Notice } from '@/components/ui/notice';
import { Page } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { Stat, Stats } from '@/components/ui/stats';
import { Time } from '@/components/ui/time';
import { formatBytes, formatCount, plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import type { Retention as RetentionState } from '@/lib/domain/retention';
import { Erase } from './erase';
import { OutboxSettings } from './outbox-settings';
import { EndHoldDialog, HoldDialog, PruneDialog } from './pass-dialogs';
import { Policy } from './policy';
import { Reset } from './reset';

const REFRESH_MS = 10_000;

function HoldNotice({ hold }: { hold: NonNullable<RetentionState['hold']> }) {
  const isAdmin = useCan('admin');
  const [isEnding, setIsEnding] = useState(false);
  const action = isAdmin && (
    <Button size="sm" onClick={() => setIsEnding(true)}>
      End hold
    </Button>
  );
  return (
    <Notice tone="warning" action={action}>
      {hold.by} put retention on hold{hold.reason && `: “${hold.reason}”`}. Nothing is deleted until{' '}
      {hold.until ? <Time value={hold.until} /> : 'the hold is ended'}.
      {isEnding && <EndHoldDialog hold={hold} onClose={() => setIsEnding(false)} />}
    </Notice>
  );
}

function Figures({ retention: { sent, discarded, bytes, oldestAt, lastPass } }: { retention: RetentionState }) {
  const outbox = useOutbox();
  const oldest = oldestAt && (
    <>
      Oldest <Time value={oldestAt} relative />
    </>
  );
  return (
    <Stats>
      <Stat
        label="Sent"
        value={formatCount(sent)}
        note={oldest}
        href={outboxPath(outbox, 'messages', { q: 'state:sent' })}
      />
      <Stat
        label="Discarded"
        value={formatCount(discarded)}
        note="Can still be restored"
        href={outboxPath(outbox, 'messages', { q: 'state:discarded' })}
      />
      <Stat label="Size on disk" value={formatBytes(bytes)} note="Messages and indexes" />
      <Stat
        label="Last pass"
        value={lastPass ? <Time value={lastPass.at} relative /> : 'None yet'}
        note={lastPass ? `Deleted ${plural(lastPass.deleted, 'message')}` : 'The worker runs them'}
      />
    </Stats>
  );
}

export function Retention() {
  const outbox = useOutbox();
  const isAdmin = useCan('admin');
  const query = useQuery(api.retention.get.queryOptions({ input: { outbox }, refetchInterval: REFRESH_MS }));
  const [dialog, setDialog] = useState<'hold' | 'prune'>();
  const actions = isAdmin && query.data && (
    <>
      {!query.data.hold && <Button onClick={() => setDialog('hold')}>Put on hold</Button>}
      <Button onClick={() => setDialog('prune')}>Prune now</Button>
    </>
  );
  return (
    <Page
      title="Retention"
      description="Old history is deleted in small batches. Pending and stuck messages never are."
      actions={actions}
    >
      <Loaded query={query}>
        {(retention) => (
          <>
            {retention.hold && <HoldNotice hold={retention.hold} />}
            <Figures retention={retention} />
            <Policy retention={retention} />
          </>
        )}
      </Loaded>
      <OutboxSettings />
      {isAdmin && <Erase />}
      {isAdmin && <Reset />}
      {dialog === 'hold' && <HoldDialog onClose={() => setDialog(undefined)} />}
      {dialog === 'prune' && <PruneDialog onClose={() => setDialog(undefined)} />}
    </Page>
  );
}
