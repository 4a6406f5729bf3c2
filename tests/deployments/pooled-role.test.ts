import { expect, test } from 'vitest';
import { expectRelayed, expectStockValues, withOddSettings } from '../support/odd-role';
import { testDatabase, testOutbox } from '../support/outbox';
import { testPgBouncer } from './support/servers';

test("through PgBouncer, a role's own settings change nothing, and stay in force for the application", async () => {
  const pooler = await testPgBouncer(await withOddSettings(await testDatabase()));
  const t = await testOutbox({ env: { DATABASE_URL: pooler.url } });
  await expectStockValues(t.outbox.db);
  await expectRelayed(t);
  for (let connection = 0; connection < 12; connection++) {
    expect(
      await t.sql(`SELECT current_setting('DateStyle') AS dates, current_setting('bytea_output') AS bytes`),
    ).toEqual([{ dates: 'SQL, DMY', bytes: 'escape' }]);
  }
});
