import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Where the package is installed. For the command line only: Next.js bundles have no place of their own. */
export const packageRoot = dirname(fileURLToPath(import.meta.resolve('outdeck/package.json')));
