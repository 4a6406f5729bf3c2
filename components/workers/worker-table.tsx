'use client';

import { useQueryState } from 'nuqs';
import { CountCell } from '@/components/queues/cells';
import { Dot, type Tone } from '@/components/ui/badge';
import { Drawer } from '@/components/ui/drawer';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { isRunning, type WorkerHealth } from '@/lib/domain/health';

const looks: Record<WorkerHealth['state'], { tone: Tone; label: string }> = {
  alive: { tone: 'success', label: 'Alive' },
  stalled: { tone: 'danger', label: 'Not progressing' },
  lost: { tone: 'warning', label: 'Lost' },
  stopped: { tone: 'neutral', label: 'Stopped' },
};

function Loops({ worker, onClose }: { worker: WorkerHealth; onClose(): void }) {
  return (
    <Drawer title={`${worker.host}, process ${worker.pid}`} onClose={onClose}>
      <Table label="Loops">
        <thead>
          <tr>
            <Th>Loop</Th>
            <Th numeric>Last success</Th>
          </tr>
        </thead>
        <tbody>
          {worker.loops.map(({ name, succeededAt, error }) => (
            <Tr key={name}>
              <Td className="wrap-anywhere py-1.5">
                <span className="font-mono text-xs">{name}</span>
                {error && <p className="text-danger text-xs">{error}</p>}
              </Td>
              <Td numeric muted>
                {succeededAt ? <Time value={succeededAt} relative /> : 'Not yet'}
              </Td>
            </Tr>
          ))}
        </tbody>
      </Table>
    </Drawer>
  );
}

export function WorkerTable({ workers }: { workers: WorkerHealth[] }) {
  const [openId, setOpenId] = useQueryState('worker');
  const open = workers.find(({ id }) => id === openId);
  return (
    <>
      <Table label="Workers">
        <thead>
          <tr>
            <Th>Worker</Th>
            <Th>State</Th>
            <Th className="max-md:hidden">Version</Th>
            <Th numeric className="max-md:hidden">
              Sent
            </Th>
            <Th numeric className="max-lg:hidden">
              Started
            </Th>
            <Th numeric>Last seen</Th>
          </tr>
        </thead>
        <tbody>
          {workers.map((worker) => {
            const { tone, label } = looks[worker.state];
            const failing = isRunning(worker) && worker.loops.find(({ error }) => error);
            return (
              <Tr key={worker.id} selected={worker === open} onClick={() => setOpenId(worker.id)}>
                <Td className="wrap-anywhere py-1.5">
                  <button type="button" className="text-left font-mono text-xs">
                    {worker.host} <span className="whitespace-nowrap text-muted">pid {worker.pid}</span>
                  </button>
                  {failing && <p className="line-clamp-2 max-w-xl text-danger text-xs">{failing.error}</p>}
                </Td>
                <Td>
                  <span className="flex items-center gap-2 md:whitespace-nowrap">
                    <Dot tone={tone} /> {label}
                  </span>
                </Td>
                <Td mono muted className="max-md:hidden">
                  {worker.version}
                </Td>
                <CountCell count={worker.sent} className="max-md:hidden" />
                <Td numeric muted className="max-lg:hidden">
                  <Time value={worker.startedAt} relative />
                </Td>
                <Td numeric muted>
                  <Time value={worker.seenAt} relative />
                </Td>
              </Tr>
            );
          })}
        </tbody>
      </Table>
      {open && <Loops worker={open} onClose={() => setOpenId(null)} />}
    </>
  );
}
