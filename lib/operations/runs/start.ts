import type { Actor } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { type Action, type Run, type RunOptions, replayStartInput } from '@/lib/domain/runs';
import type { RunRecord } from '@/lib/store/actions/runs';
import { refuseBesideCopy } from '../relay/copies';
import { definitions } from './actions';
import { planStep, takeStep } from './advance';
import { driveRun } from './drive';
import { type ActionRequest, previewRun } from './preview';
import { type Caller, describeRun, needsReason, requireControl } from './view';

/** How long a request goes on with a run that has no rate limit, before it leaves the rest to a worker. */
const REQUEST_WORK_MS = 2_000;

type StartChoices = Omit<RunOptions, 'queue' | 'undo'> & { reason?: string | undefined };

function reasonFor(run: RunRecord, actor: Actor, given: string | undefined): string | null {
  const reason = given || run.reason;
  if (reason || !needsReason(run)) return reason;
  if (actor.kind === 'person' || given === '')
    throw new OutdeckError('BAD_INPUT', 'Give a reason for purging undelivered messages.');
  return `No reason given (${actor.kind === 'cli' ? 'command line' : 'API'})`;
}

export async function workInRequest(caller: Caller, run: RunRecord): Promise<Run> {
  return describeRun(caller, await driveRun(caller.outbox, run.id, run.options.ratePerSecond ? 0 : REQUEST_WORK_MS));
}

/** Starting a run that has already started changes nothing, so a double click is harmless. */
export async function begin(caller: Caller, preview: RunRecord, choices: StartChoices): Promise<Run> {
  const { outbox, actor } = caller;
  requireControl(actor, preview);
  if (preview.status !== 'preview') return describeRun(caller, preview);
  const { reason, ...chosen } = choices;
  const given = Object.entries(chosen).filter(([, value]) => value !== undefined);
  if (!definitions[preview.action].onlyAdds && given.some(([name]) => name in replayStartInput))
    throw new OutdeckError(
      'BAD_INPUT',
      `Only a replay takes mode, canary or maxFailures, and this is a ${preview.action}.`,
    );

  const options = { ...preview.options, ...Object.fromEntries(given) };
  const run = { ...preview, options, actor: actor.name, reason: reasonFor(preview, actor, reason) };
  if (definitions[run.action].deletesJobs?.(run)) await refuseBesideCopy(outbox, 'this run');
  await takeStep(outbox, await planStep(outbox, run), actor);
  return workInRequest(caller, run);
}

/** What every action does: a preview, and unless it is a dry run, its start. */
export async function act(
  caller: Caller,
  action: Action,
  request: ActionRequest & { dryRun?: boolean | undefined },
): Promise<Run> {
  const preview = await previewRun(caller, action, request);
  return request.dryRun ? describeRun(caller, preview) : begin(caller, preview, { reason: request.reason });
}
