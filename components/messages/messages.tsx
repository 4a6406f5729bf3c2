'use client';

import { keepPreviousData, useQuery, useQueryClient } from '@tanstack/react-query';
import { useState } from 'react';
import { useActions } from '@/components/actions/use-actions';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Page } from '@/components/ui/page';
import { Loaded, Loading } from '@/components/ui/states';
import { checkQuery } from '@/lib/domain/query/parse';
import { MessageDrawer } from './detail/message-drawer';
import { Filters } from './filters';
import { Groups } from './groups';
import { ListEnd } from './list-end';
import { MessageTable } from './message-table';
import { onlyState } from './query-text';
import { SearchBox } from './search-box';
import { useSelection } from './selection';
import { SelectionBar } from './selection-bar';
import { HeaderActions, LiveSwitch, StateTabs } from './toolbar';
import { isDeep, useList, useNeighbours } from './use-list';
import { summaryInterval, usePointing, useView } from './view';

export function Messages() {
  const outbox = useOutbox();
  const queryClient = useQueryClient();
  const { q, order, openId, search, setOrder, open } = useView();
  const wellFormed = checkQuery(q) === undefined;
  const selection = useSelection(`${outbox} ${order} ${q}`);
  const allActions = useActions(selection.clear);
  const actions = useCan('operator') ? allActions : undefined;

  const [liveWanted, setLiveWanted] = useState(true);
  const [pointing, pointerHandlers] = usePointing();
  const selecting = selection.chosen.length > 0;
  const held =
    (selecting && 'while you select') || (openId !== null && 'while you read') || (pointing && 'under the pointer');
  const live = liveWanted && !held;

  const list = useList({ outbox, q, order }, live);
  const messages = list.data?.pages.flatMap(({ items }) => items) ?? [];
  const neighbours = useNeighbours(list, openId);
  const refetchInterval = (): number | false => live && !isDeep(list.data) && summaryInterval(queryClient);
  const facets = useQuery(
    api.messages.facets.queryOptions({
      input: { outbox, q },
      enabled: wellFormed,
      refetchInterval,
      placeholderData: keepPreviousData,
    }),
  );
  const counted = facets.isPlaceholderData ? undefined : facets.data;

  return (
    <Page
      title="Messages"
      actions={<HeaderActions q={q} first={messages[0]} mayHaveMore={list.hasNextPage} actions={actions} />}
    >
      <div className="-mt-3 flex flex-col gap-3">
        <StateTabs q={q} onSearch={search} counts={facets.data?.state} />
        <SearchBox q={q} onSearch={search} />
        {wellFormed && (
          <>
            <div className="flex flex-wrap items-center gap-2">
              <Filters q={q} onSearch={search} facets={facets.data} />
              <LiveSwitch
                on={liveWanted}
                held={isDeep(list.data) ? 'while you look further' : held}
                onChange={setLiveWanted}
                onRefresh={() => queryClient.invalidateQueries({ queryKey: api.messages.key() })}
              />
            </div>
            {onlyState(q) === 'stuck' && (
              <Groups q={q} onSearch={search} onOpen={open} actions={actions} refetchInterval={refetchInterval} />
            )}
            <Loaded query={list} loading={<Loading rows={12} />}>
              {({ pages }) => (
                <>
                  {messages.length > 0 && (
                    <div {...pointerHandlers}>
                      <MessageTable
                        {...{ q, messages, order, selection, actions, openId }}
                        onOpen={open}
                        onOrder={setOrder}
                      />
                    </div>
                  )}
                  <ListEnd
                    {...{ q, order, pages }}
                    total={counted?.total}
                    busy={list.isFetchingNextPage}
                    onSearch={search}
                    onMore={() => list.fetchNextPage()}
                  />
                </>
              )}
            </Loaded>
          </>
        )}
      </div>
      {actions && selecting && (
        <SelectionBar
          {...{ q, selection, actions }}
          facets={counted}
          more={list.hasNextPage || selection.chosen.length < messages.length}
        />
      )}
      {allActions.dialog}
      {openId !== null && <MessageDrawer id={openId} {...neighbours} onOpen={open} onClose={() => open(null)} />}
    </Page>
  );
}
