import { keyLinesLua } from './key-lines';
import type { LaneName } from './keys';
import { laneScript } from './ledger';
import type { AskedJob } from './outcomes/job-states';
import type { QueueServer } from './server';

const withdraw = laneScript<0 | 1>(
  'outdeckWithdrawJobs',
  `${keyLinesLua}
local canGo = call('LLEN', prefix .. 'active') == 0
for i = 2, #ARGV, 3 do
  local state = canGo and stateInLine(ARGV[i], tonumber(ARGV[i + 1]))
  canGo = state == 'untouched' or state == 'open' or state == 'lost'
end
unlistLost()
if not canGo then return 0 end
for i = 2, #ARGV, 3 do
  local id, listed = ARGV[i], 0
  for _, set in ipairs({ 'prioritized', 'delayed', 'waiting-children' }) do listed = listed + call('ZREM', prefix .. set, id) end
  if call('DEL', prefix .. id, prefix .. id .. ':logs') > 0 and listed == 0 and call('LREM', wait, -1, id) == 0 then
    call('LREM', paused, -1, id)
  end
  dropGate(id)
  call('DEL', lineOf(ARGV[i + 2]))
end
return 1`,
);

/**
 * Deletes jobs that wait, or none of them if any job runs or one of these has ended. Their ids stay in the ledger, as
 * those of lost jobs do. So if Postgres never hears of this, they are sent again.
 */
export async function withdrawJobs(redis: QueueServer, lane: LaneName, jobs: readonly AskedJob[]): Promise<boolean> {
  const asked = jobs.flatMap(({ jobId, batch, key }) => [jobId, batch ?? 0, key ?? '']);
  return (await withdraw(redis, lane, asked)) === 1;
}

const forget = laneScript<null>(
  'outdeckForgetLane',
  `call('DEL', receipt, ledger, unfinished, completions, failures, pastFailures, backOffs)`,
);

/** Without its receipt, the lane's old prefix refuses a late send, and tells a late sweep nothing. */
export async function forgetLane(redis: QueueServer, lane: LaneName): Promise<void> {
  await forget(redis, lane, []);
}
