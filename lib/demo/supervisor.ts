import { once } from 'node:events';
import { describeError, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { serveControl } from './control';
import { forgetSurroundings } from './environment';
import type { Claim, DemoHome } from './home';
import { answering } from './running';
import { type Stack, type StackOptions, signInLink, startStack } from './stack';

export interface DemoOptions extends Pick<StackOptions, 'home' | 'cli' | 'port' | 'signal' | 'say'> {
  /** Deletes the data of earlier runs first. */
  reset: boolean;
  onReady(demo: { link: string | null; pid: number; alreadyRunning: boolean }): void;
}

/** Claims the folder, or gives the demo that holds it. */
async function claimOrFind(home: DemoHome, mine: Claim) {
  while (!(await home.claim(mine))) {
    const claim = await home.claimant();
    if (!claim) continue;
    const supervisor = await answering(claim);
    if (supervisor) return { pid: claim.pid, supervisor };
    await home.release(claim);
  }
  return undefined;
}

/** A start may fail on data that another version of Postgres, Redis or Outdeck wrote. In a demo, the fix is a reset. */
function withWayOut(error: unknown): unknown {
  const message = describeError(error);
  if (!isOutdeckError(error, 'SCHEMA_AHEAD') && !/incompatible with server|Can't handle RDB format/.test(message))
    return error;
  return new OutdeckError('SETUP_FAILED', `${message}\nTo delete the demo's data and start afresh, add --reset.`);
}

/** Runs the demo until `signal` aborts, and leaves nothing running however it ends. */
export async function superviseDemo(options: DemoOptions): Promise<void> {
  const { home, signal, say, reset, onReady } = options;
  forgetSurroundings();
  await home.prepare();

  const undo: (() => unknown)[] = [];
  let announce: (stack: Stack) => void = () => {};
  const control = await serveControl({
    stack: new Promise((resolve) => {
      announce = resolve;
    }),
  });
  const claim = { pid: process.pid, controlUrl: control.url };
  try {
    const other = await claimOrFind(home, claim);
    if (other && reset)
      throw new OutdeckError('CONFLICT', `The demo is running (process ${other.pid}). Stop it before you reset it.`);
    if (other)
      return onReady({ link: await other.supervisor.link(undefined, { signal }), ...other, alreadyRunning: true });

    if (reset) await home.deleteData();
    const stack = await startStack({ ...options, controlUrl: control.url, defer: (step) => undo.push(step) });
    announce(stack);
    onReady({ link: await signInLink(stack), pid: process.pid, alreadyRunning: false });
    if (!signal.aborted) await once(signal, 'abort');
  } catch (error) {
    if (!signal.aborted) throw withWayOut(error);
  } finally {
    if (undo.length > 0) say('Stopping');
    for (const step of undo.reverse()) {
      await Promise.resolve(step()).catch((error: unknown) => say(`While stopping: ${describeError(error)}`));
    }
    await home.release(claim);
    control.close();
  }
}
