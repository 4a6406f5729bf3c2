import { OutdeckError } from '@/lib/domain/errors';
import { type Supervisor, supervisorAt } from '@/lib/operations/demo-supervisor';
import type { Claim, DemoHome } from './home';

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** The supervisor that made a claim, if it still runs. It must answer a ping, because its process id may have been reused. */
export async function answering({ pid, controlUrl }: Claim): Promise<Supervisor | undefined> {
  const supervisor = supervisorAt(controlUrl);
  return isAlive(pid) && (await supervisor.ping().catch(() => false)) ? supervisor : undefined;
}

export async function requireRunning(home: DemoHome, otherwise = ''): Promise<Supervisor> {
  const claim = await home.claimant();
  const supervisor = claim && (await answering(claim));
  if (supervisor) return supervisor;
  throw new OutdeckError(
    'NOT_FOUND',
    `No demo is running in ${home.directory}. Start it with "npm start" or "outdeck demo"${otherwise}.`,
  );
}
