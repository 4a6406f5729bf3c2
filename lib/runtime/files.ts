import { readFileSync, statSync } from 'node:fs';
import { parse } from 'dotenv';
import { OutdeckError } from '@/lib/domain/errors';
import { decodeText } from '@/lib/domain/text';
import type { Environment } from './settings/read';

/** 0 is standard input. */
export function readTextFile(path: string | 0): string {
  const text = decodeText(readFileSync(path));
  if (!text.includes('\0')) return text;
  throw new OutdeckError(
    'BAD_SETTING',
    `${path || 'The input'} is not UTF-8 text: it may be UTF-16. Save it again as UTF-8.`,
  );
}

/** Puts each `${NAME}`'s value in its place. One that stands for a URL's password is percent-encoded. */
export function fillVariables(text: string, lookUp: (name: string) => Environment[string]): string {
  return text.replace(/\$\{(\w+)\}/g, (reference, name: string, at: number) => {
    const value = lookUp(name);
    if (value === undefined) return reference;
    const isPassword = text[at - 1] === ':' && text[at + reference.length] === '@';
    return isPassword ? encodeURIComponent(value) : value;
  });
}

/** Adds the working directory's `.env` to the environment, which wins. `${NAME}` is filled in, as Prisma users expect. */
export function loadEnvFile(): void {
  // Python projects keep a virtual environment in a folder of this name.
  if (statSync('.env', { throwIfNoEntry: false })?.isDirectory() !== false) return;
  const values = parse(readTextFile('.env'));
  for (const [name, value] of Object.entries(values))
    process.env[name] ??= fillVariables(value, (other) => process.env[other] ?? values[other]);
}
