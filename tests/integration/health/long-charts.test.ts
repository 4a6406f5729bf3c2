import { call } from '@orpc/server';
import { expect, onTestFinished, test, vi } from 'vitest';
import { timeTicks } from '@/components/overview/chart-specs';
import { formatTime } from '@/components/ui/time-zone';
import { chartRanges } from '@/lib/domain/charts';
import { health } from '@/lib/operations/health';
import { HealthCache } from '@/lib/operations/health/sharing';
import { foldRollups } from '@/lib/store/health/history';
import { testDatabase, testOutbox } from '../../support/outbox';

const HOUR = 3_600_000;

// Each moment is less than six hours after both a midnight and a change of the clocks in its zone.
test.each([
  { zone: 'Europe/Berlin', now: '2026-10-25T03:32:00Z', changeHours: 1 },
  { zone: 'America/New_York', now: '2026-03-08T09:32:00Z', changeHours: -1 },
  { zone: 'Australia/Lord_Howe', now: '2026-04-04T17:32:00Z', changeHours: 0.5 },
])(
  'charts have even steps, true totals and round ticks over a clock change in $zone',
  async ({ zone, now, changeHours }) => {
    const url = await testDatabase();
    const box = await testOutbox({ env: { DATABASE_URL: url } });
    // With pg_catalog last in the path, this function is the database's clock.
    await box.sql(`
    CREATE FUNCTION public.now() RETURNS timestamptz STABLE RETURN timestamptz '${now}';
    ALTER DATABASE ${new URL(url).pathname.slice(1)} SET search_path = public, pg_catalog;
    ALTER DATABASE ${new URL(url).pathname.slice(1)} SET timezone = '${zone}';
    INSERT INTO outdeck.rollups (at, queue, arrived, sent, oldest_due_at, latency)
    SELECT at, 'orders', 1, 1, at, '{1}' FROM generate_series(0, 8 * 288) n,
    LATERAL (SELECT public.now() - interval '1 min' - n * interval '5 min' AS at) moment`);
    vi.stubEnv('TZ', zone);
    onTestFinished(() => vi.unstubAllEnvs());

    const read = (range) => {
      box.outbox.health = new HealthCache();
      return call(health.charts, { outbox: 'default', range }, box.as('viewer'));
    };
    for (const isFolded of [false, true]) {
      if (isFolded) await foldRollups(box.outbox.db);
      for (const range of ['6h', '24h', '7d']) {
        const { seconds, stepSeconds } = chartRanges[range];
        const { points } = await read(range);
        const times = points.map(({ at }) => Date.parse(at));
        const last = Date.parse(now) - (Date.parse(now) % (stepSeconds * 1000));
        expect(times).toEqual(
          Array.from({ length: seconds / stepSeconds }, (_, n) => last - n * stepSeconds * 1000).reverse(),
        );
        // One message was sent every five minutes, so no finished step may have more or fewer than another.
        expect(new Set(points.slice(0, -1).map(({ sent }) => sent))).toEqual(new Set([stepSeconds / 300]));

        const labels = timeTicks(times[0], last, range, 'local').map((tick) => formatTime(tick, 'local', 'minute'));
        expect(labels).toContain('00:00');
        const round = { '6h': /:00$/, '24h': /^(00|04|08|12|16|20):00$/, '7d': /^00:00$/ }[range];
        expect(labels.filter((label) => !round.test(label))).toEqual([]);
      }
    }
    const [midnight, next] = timeTicks(Date.parse(now) - 6 * HOUR, Date.parse(now) + 24 * HOUR, '7d', 'local');
    expect((next - midnight) / HOUR).toBe(24 + changeHours);
  },
);
