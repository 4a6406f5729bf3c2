import { inject, test } from 'vitest';
import { expectEverythingWorks, testApplication } from './support/application';
import { testPostgres, testRedisNode } from './support/servers';

const programs = inject('programs');

test.each([
  ["the machine's Postgres and Redis 7", programs.postgres, programs.redis],
  ['Postgres 18 and Redis 8', programs.postgres18, programs.redis8],
  ['Postgres 18 and Valkey', programs.postgres18, programs.valkey],
])('%s', async (_, postgresProgram, redisProgram) => {
  const postgres = await testPostgres({ program: postgresProgram });
  const redis = await testRedisNode([], { program: redisProgram });
  const env = { DATABASE_URL: postgres.url, REDIS_URL: `${redis.url}/3` };
  const app = await testApplication({ env, redis: { url: env.REDIS_URL } });

  await expectEverythingWorks(app, { flush: () => redis.admin.flushall() });
});
