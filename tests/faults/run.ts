import { randomInt } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { bundle } from '../../scripts/bundle.js';
import { faultRun } from './run/fault-run';
import { MIXED_PAUSE } from './run/faults';

function count(text) {
  const value = Number(text.replace(/[_,]/g, ''));
  if (!Number.isSafeInteger(value) || value < 1) throw new InvalidArgumentError('Give a whole number above 0.');
  return value;
}

const plan = new Command('npm run faults --')
  .description('Relays events from a database and its copy under faults, on private servers, and checks what arrived.')
  .option('--events <count>', 'events to commit, at least', count, 1_000_000)
  .option('--faults <count>', 'faults to inject', count, 200)
  .option('--seed <number>', 'fixes the faults and the traffic (default: random)', count)
  .option('--loss', 'also flush Redis, roll it back and make it evict keys; jobs may then run twice')
  .option('--ordered', 'use ordered queues, and consumer processes that run many jobs at once, fail and are killed')
  .option('--flush-only', 'with --loss, make every loss a flush')
  .parse()
  .opts();
plan.seed ??= randomInt(1, 1_000_000);

const folder = join(import.meta.dirname, '../../.outdeck');
const build = join(folder, `faults-build-${process.pid}`);
await bundle(build);
const logFile = createWriteStream(join(folder, `faults-${plan.seed}.log`));
const interrupted = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupted.abort());
console.error(`Seed ${plan.seed}. The faults and the workers' output go to ${logFile.path}`);

const report = await faultRun({
  ...plan,
  cli: join(build, 'outdeck.js'),
  longFreezes: 0.2,
  signal: interrupted.signal,
  log: (line) => logFile.write(`${new Date().toISOString()} ${line}\n`),
  progress({ faults, committed, received }) {
    if (faults % 10 === 0) console.error(`${faults} faults, ${committed} events committed, ${received} jobs received`);
  },
}).finally(() => rm(build, { recursive: true }));

const forbidden = [
  'lost',
  'invented',
  'unseen',
  'wronglySettled',
  'attemptsSpent',
  ...(plan.loss ? [] : ['wronglyStuck']),
  ...(plan.loss && !plan.ordered ? [] : ['duplicated', 'outOfOrder', 'overlapping']),
];
// A job that is tried again goes to the list that its consumer's version picks, and a resume by BullMQ 5 can drop that
// list. The relay then rightly reports a loss.
if (!plan.loss && report.incidents > (plan.ordered ? (report.struck[MIXED_PAUSE] ?? 0) : 0))
  forbidden.push('incidents');
const passed = report.atRest && report.crashes.length === 0 && forbidden.every((name) => !report[name]);
const examples = report.examples.filter(({ kind }) => forbidden.includes(kind));
console.log(JSON.stringify({ passed, ...report, examples }, undefined, 2));
process.exitCode = passed ? 0 : 1;
