import { cpus, totalmem } from 'node:os';
import { bulk } from './lines/bulk';
import { cost } from './lines/cost';
import { disturbed } from './lines/disturbed';
import { drain, large, shapes, untuned } from './lines/drain';
import { commands, firstLoad, idle, reads, sdk, wal } from './lines/everyday';
import { fair } from './lines/fair';
import { latency } from './lines/latency';
import { ordered } from './lines/ordered';
import { producers } from './lines/producers';
import { soak } from './lines/soak';
import { sustained } from './lines/sustained';
import { printHead } from './support/report';
import { startRig } from './support/rig';

const usual = { drain, sustained, producers, cost, latency, bulk, shapes, idle, commands, sdk, firstLoad };
/** These take minutes each, so they run only when they are named. */
const long = { ordered, fair, large, untuned, disturbed, wal, reads, soak };
const lines = { ...usual, ...long };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(usual);
const unknown = chosen.find((name) => !(name in lines));
if (unknown) throw new Error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(lines).join(', ')}.`);

console.log(`${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}`);
const rig = await startRig();
try {
  for (const name of chosen) {
    printHead(name);
    await lines[name](rig);
  }
} finally {
  await rig.stop();
}
