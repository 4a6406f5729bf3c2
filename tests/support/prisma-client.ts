import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';

/** Generates a schema whose output is "generated" with the Prisma that `folder` resolves, and gives its client's class. */
export async function generateClient(folder, schema) {
  await writeFile(join(folder, 'schema.prisma'), schema);
  // Generating needs no engine. Naming any file for them keeps Prisma from downloading them.
  const env = {
    CHECKPOINT_DISABLE: '1',
    PRISMA_SCHEMA_ENGINE_BINARY: process.execPath,
    PRISMA_QUERY_ENGINE_LIBRARY: process.execPath,
  };
  await execa({ cwd: folder, preferLocal: true, env })`prisma generate --schema schema.prisma`;
  return (await import(join(folder, 'generated/client.ts'))).PrismaClient;
}
