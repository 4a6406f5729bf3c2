// Gets the programs that only the tests need.
import { mkdir, rm } from 'node:fs/promises';
import { execa } from 'execa';
import which from 'which';
import { chromiumPath } from './chromium.js';
import { programsDirectory } from './steps.js';

const shell = execa({ shell: true, stdio: 'inherit', env: { DEBIAN_FRONTEND: 'noninteractive' } });
const has = (name) => which.sync(name, { nothrow: true }) !== null;
const mayInstall = has('apt-get') && process.getuid?.() === 0;

if (mayInstall && !(chromiumPath && has('promtool'))) await shell('apt-get update -qq');

if (!chromiumPath)
  await shell(mayInstall ? 'apt-get install -y -qq chromium >/dev/null' : 'playwright install chromium');

// Installing the package would start a Prometheus server, so one program is taken out of it. That needs no root.
if (!has('promtool') && has('apt-get')) {
  await mkdir(programsDirectory, { recursive: true });
  const unpack =
    'apt-get download -qq prometheus && dpkg -x prometheus_*.deb unpacked && mv unpacked/usr/bin/promtool . && rm prometheus_*.deb';
  await shell(unpack, { cwd: programsDirectory, reject: mayInstall });
  await rm(`${programsDirectory}/unpacked`, { recursive: true, force: true });
}
if (!has('promtool')) console.error('promtool is not installed, so the test of the Prometheus rules will be skipped.');
