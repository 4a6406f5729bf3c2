import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { syncPublication } from '@/lib/store/wal/publication';
import { attach } from '../../support/attach';
import { testOutbox } from '../../support/outbox';
import { scratchDirectory } from '../../support/scratch';

const schema = `
datasource db {
  provider = "postgresql"
}

enum Status {
  PENDING
  PROCESSED
}

model OutboxEvent {
  id          String    @id @default(uuid())
  eventType   String
  payload     Json
  status      Status    @default(PENDING)
  createdAt   DateTime  @default(now())
  processedAt DateTime?
}

model outboxevent {
  id            String @id @db.Uuid
  aggregatetype String
  aggregateid   String
  type          String
  payload       Json?
}
`;

test("a host's Prisma migrations see no drift from the schema, the trigger or the publication", async () => {
  const t = await testOutbox({ migrated: false });
  const host = scratchDirectory('host');
  onTestFinished(() => rm(host, { recursive: true, force: true }));
  await writeFile(join(host, 'schema.prisma'), schema);
  const config = { schema: 'schema.prisma', datasource: { url: t.env.DATABASE_URL } };
  await writeFile(join(host, 'prisma.config.ts'), `export default ${JSON.stringify(config)};`);
  const options = { cwd: host, preferLocal: true, localDir: process.cwd(), env: { CHECKPOINT_DISABLE: '1' } };
  const migrateDev = () => execa(options)`prisma migrate dev --name change`;
  await migrateDev();

  await t.json('migrate');
  expect((await attach(t, 'OutboxEvent')).mapping.marker).toMatchObject({ sent: 'PROCESSED', stamp: 'processedAt' });
  expect((await attach(t, 'outboxevent', { from: 'now' })).mapping.marker).toBeNull();
  await syncPublication(t.outbox.db);

  expect((await migrateDev()).stdout).toContain('Already in sync');
});
