export async function register(): Promise<void> {
  if (process.env.NEXT_RUNTIME !== 'nodejs') return;
  const { startBackground } = await import('./lib/background');
  // `next dev` may load this file again, and what it started the last time is still running.
  const kept = globalThis as { stopBackground?: () => Promise<unknown> };
  await kept.stopBackground?.();
  kept.stopBackground = await startBackground();
}
