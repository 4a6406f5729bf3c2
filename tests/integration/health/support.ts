import { call } from '@orpc/server';
import { expect } from 'vitest';
import { health } from '@/lib/operations/health';
import { testOutbox } from '../../support/outbox';

/** An outbox on a Redis with stock snapshots, with ways to await its findings. */
export async function watchedOutbox(options = {}) {
  const box = await testOutbox({ redisSettings: { save: '3600 1' }, ...options });
  const status = () => call(health.status, { outbox: 'default' }, box.as('viewer'));
  return {
    ...box,
    status,
    /** Waits until exactly these codes are found, most urgent first, and gives the findings. */
    async finds(...codes) {
      let findings = [];
      const read = async () => {
        findings = (await status()).findings;
        return findings.map(({ code }) => code);
      };
      await expect.poll(read, { interval: 250 }).toEqual(codes);
      return findings;
    },
  };
}
