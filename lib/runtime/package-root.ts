import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Where the package is installed. It has its own file because Next.js cannot load `import.meta.resolve`. */
export const packageRoot = dirname(fileURLToPath(import.meta.resolve('outdeck/package.json')));
