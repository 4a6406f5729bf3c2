import { InvalidArgumentError } from 'commander';

/** Reads an option such as `--limit 10,000`. */
export function wholeNumber(text: string): number {
  if (!/^(\d{1,10}|\d{1,3}([,_]\d{3}){1,3})$/.test(text.trim())) throw new InvalidArgumentError('Give a whole number.');
  return Number(text.replace(/[,_]/g, ''));
}
