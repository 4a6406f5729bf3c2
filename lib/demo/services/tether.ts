import { type ChildProcess, spawn } from 'node:child_process';

/**
 * Signals `child` when this process dies, even by SIGKILL, which no handler could see.
 * A shell waits on a pipe from this process, and sends the signal when the pipe closes.
 */
export function tether(child: Pick<ChildProcess, 'pid' | 'once'>, signal: NodeJS.Signals): void {
  if (child.pid === undefined) return;
  const script = 'read released || { kill -s "$0" "$1"; kill -s CONT "$1"; }';
  const watcher = spawn('/bin/sh', ['-c', script, signal.slice(3), String(child.pid)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.stdin.on('error', () => {});
  child.once('exit', () => watcher.stdin.end('\n'));
}
