import { z } from 'zod';
import { describeError } from '@/lib/domain/errors';
import { findingShape } from '@/lib/domain/findings';
import { plural } from '@/lib/domain/format';
import type { Database } from '@/lib/store/database';
import { undeliveredNotices } from '@/lib/store/health/alerts';
import { readPostgresSetup } from '@/lib/store/health/evidence';
import { outboxInput, outboxOperation } from '../operation';
import { requireCurrentSchema } from '../schema';
import type { Observation } from './observe';
import { checkUp } from './status';

const checkShape = z.object({ name: z.string(), ok: z.boolean(), found: z.string(), fix: z.string().nullable() });
export type Check = z.infer<typeof checkShape>;

const OLDEST_POSTGRES = 15;
const OLDEST_REDIS = 7;
const MAX_SKEW_SECONDS = 10;

function check(name: string, ok: boolean, found: string, fix: string): Check {
  return { name, ok, found, fix: ok ? null : fix };
}

async function postgresChecks(db: Database): Promise<Check[]> {
  const { version, encoding, readOnly, autovacuum, role, forbidden, now } = await readPostgresSetup(db);
  const skew = Math.round(Math.abs(Date.now() - now.getTime()) / 1000);
  return [
    check(
      'Postgres version',
      version >= OLDEST_POSTGRES,
      `${version} at ${db.address}`,
      `Upgrade to ${OLDEST_POSTGRES} or later.`,
    ),
    check(
      'Postgres writes',
      !readOnly,
      readOnly ? 'refused' : 'accepted',
      'Point DATABASE_URL at the primary, with a role that may write.',
    ),
    check('Encoding', encoding === 'UTF8', encoding, 'Use a UTF8 database: others cannot hold every payload.'),
    check(
      'Autovacuum',
      autovacuum,
      autovacuum ? 'on' : 'off',
      'Run: ALTER SYSTEM SET autovacuum = on; SELECT pg_reload_conf();',
    ),
    check(
      'Table rights',
      forbidden.length === 0,
      forbidden.length === 0
        ? `${role} has all it needs`
        : `${role} lacks some on ${plural(forbidden.length, 'table')}`,
      `Run: GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA outdeck TO ${role};`,
    ),
    check('Clocks', skew <= MAX_SKEW_SECONDS, `this machine and Postgres are ${skew} s apart`, 'Turn on NTP on both.'),
  ];
}

function versionChecks({ redis, workers }: Observation): Check[] {
  const running = [...new Set(workers.filter(({ state }) => state === 'alive').map(({ version }) => version))];
  const checks = redis.nodes.flatMap(({ address, version }) =>
    version
      ? check(
          'Redis version',
          Number.parseInt(version, 10) >= OLDEST_REDIS,
          `${version} at ${address}`,
          `Upgrade to ${OLDEST_REDIS} or later.`,
        )
      : [],
  );
  if (running.length === 0) return checks;
  return [
    ...checks,
    check(
      'Worker version',
      running.length === 1,
      running.join(', '),
      'Finish the roll-out, so that all run one version.',
    ),
  ];
}

async function homeChecks(home: Database): Promise<Check[]> {
  try {
    await requireCurrentSchema(home);
    const { count, error } = await undeliveredNotices(home);
    const found = count === 0 ? 'nothing undelivered' : `${plural(count, 'notice')} undelivered: ${error}`;
    return [check('Alerts', count === 0, found, "Check the alert channel's URL, and that it is up.")];
  } catch (error) {
    return [check('Home database', false, describeError(error), 'Nobody can sign in until this is fixed.')];
  }
}

export const doctor = outboxOperation('viewer', { needsSchema: false })
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/doctor',
    summary: 'The findings, and checks of the set-up',
    tags: ['Health'],
  })
  .input(z.object(outboxInput))
  .output(z.object({ healthy: z.boolean(), findings: z.array(findingShape), checks: z.array(checkShape) }))
  .handler(async ({ context: { outbox, fleet } }) => {
    const { status, seen } = await checkUp(outbox);
    const { findings } = status;
    const checks = [
      ...(findings.some(({ code }) => code === 'postgres-down') ? [] : await postgresChecks(outbox.db)),
      ...(seen ? versionChecks(seen) : []),
      ...(seen || fleet.home !== outbox.db ? await homeChecks(fleet.home) : []),
    ];
    return { healthy: findings.length === 0 && checks.every(({ ok }) => ok), findings, checks };
  });
