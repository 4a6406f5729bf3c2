import { glob } from 'tinyglobby';
import which from 'which';
import { OutdeckError } from '@/lib/domain/errors';

/** Finds a server program on the PATH or where Debian keeps Postgres. */
export async function findProgram(name: string): Promise<string> {
  const found =
    (await which(name, { nothrow: true })) ??
    (await glob(`/usr/lib/postgresql/*/bin/${name}`, { absolute: true })).at(-1);
  if (!found) throw new OutdeckError('SETUP_FAILED', `${name} is not installed.`);
  return found;
}
