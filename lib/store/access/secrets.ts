import { createHash, randomBytes } from 'node:crypto';

/** Hexadecimal, so that a double click selects all of it and a terminal takes all of it into a link. */
export function newSecret(): string {
  return randomBytes(24).toString('hex');
}

/** What is stored in a secret's place. It is random, so a slow hash would add nothing. */
export function digestOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}
