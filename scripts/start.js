import { fileURLToPath } from 'node:url';
import { build, install } from './steps.js';

await install();
await build();
// In this process, so that Ctrl-C and npm's signals reach the demo itself.
const cli = new URL('../dist/outdeck.js', import.meta.url);
process.argv.splice(1, 1, fileURLToPath(cli), 'demo');
await import(cli);
