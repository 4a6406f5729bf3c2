import { readFile, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { testLibraries } from '../integration/sdk/libraries/cases';
import { prismaClient, typeOrmClient } from '../integration/sdk/libraries/clients';
import { testDatabase } from '../support/outbox';
import { generateClient } from '../support/prisma-client';
import { scratchDirectory } from '../support/scratch';

// These releases are installed outside the checkout, because Prisma 6 would take over its `prisma` command.
const dependencies = { prisma: '6.19', '@prisma/client': '6.19', '@prisma/adapter-pg': '6.19', typeorm: '0.3' };
const folder = scratchDirectory('older-libraries');
afterAll(() => rm(folder, { recursive: true, force: true }));
await writeFile(join(folder, 'package.json'), JSON.stringify({ private: true, type: 'module', dependencies }));
await execa`npm install --prefix ${folder} --ignore-scripts --prefer-offline --no-audit --no-fund`;
const require = createRequire(join(folder, 'package.json'));

const schema = (await readFile('lib/demo/shop/schema.prisma', 'utf8'))
  .replace('"../generated"', '"generated"\n  engineType = "client"')
  .replace('"postgresql"', '"postgresql"\n  url = env("DATABASE_URL")');
const PrismaClient = await generateClient(folder, schema);
const { PrismaPg } = require('@prisma/adapter-pg');
const openShop = (connectionString) =>
  new PrismaClient({
    adapter: new PrismaPg({ connectionString }),
    transactionOptions: { maxWait: 30_000, timeout: 30_000 },
  });

testLibraries({
  'Prisma 6': (url) => prismaClient(openShop(url)),
  'TypeORM 0.3': (url) => typeOrmClient(require('typeorm').DataSource, url),
});

// Array transactions and the check of extensions rest on Prisma's internals, so their tests run again with this client.
describe('with the shop on Prisma 6', async () => {
  vi.doMock('@/lib/demo/shop/database', async (original) => ({ ...(await original()), openShop }));
  const { testShop } = await import('../support/shop');
  test('the shop does use that client', async () => {
    expect((await testShop(await testDatabase()))._clientVersion).toMatch(/^6\./);
  });
  await import('../integration/sdk/emit.test');
  await import('../integration/sdk/extensions.test');
});
