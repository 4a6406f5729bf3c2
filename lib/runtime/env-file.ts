import { statSync } from 'node:fs';
import { parse } from 'dotenv';
import { fillVariables, readTextFile } from './text-file';

/** Adds the working directory's `.env` to the environment, which wins. `${NAME}` is filled in, as Prisma users expect. */
export function loadEnvFile(): void {
  // Python projects keep a virtual environment in a folder of this name.
  if (statSync('.env', { throwIfNoEntry: false })?.isDirectory() !== false) return;
  const values = parse(readTextFile('.env'));
  for (const [name, value] of Object.entries(values))
    process.env[name] ??= fillVariables(value, (other) => process.env[other] ?? values[other]);
}
