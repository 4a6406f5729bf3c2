import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { execa } from 'execa';
import { split } from 'shlex';
import { expect, inject, onTestFinished, vi } from 'vitest';
import { serveApi } from '@/lib/api/mounts';
import { openApiDocument } from '@/lib/api/openapi';
import { exitCodes } from '@/lib/cli/failure';
import { checkSettingNames } from '@/lib/runtime/settings/names';
import { openWebRuntime } from '@/lib/runtime/web';
import { scripts } from '@/package.json';

/** These run until they are stopped, need the demo's servers or read a terminal. Other tests run them. */
const PARSED_ONLY = /^(worker|web|demo|demo env|seed|user password)$/;
const PROGRAM = join(import.meta.dirname, '../../../lib/cli/program.ts');
const ADDRESS = /:\/\/|localhost|127\.0\.0\.1/;

/** A block that names a server of its own would reach one that is not this test's. */
export const namesAnAddress = (text) => ADDRESS.test(text);

const nameOf = (command) => (command.parent.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name());

/** Runs a command in this process, and gives what it printed. */
export async function runOutdeck(args, { parseOnly = false } = {}) {
  // A program remembers the options that it has seen, so each line gets its own copy of the module.
  const { program } = await import(`${PROGRAM}?${randomUUID()}`);
  const parsed = Symbol('parsed');
  program.hook('preAction', (_program, command) => {
    if (parseOnly || PARSED_ONLY.test(nameOf(command))) throw parsed;
    // A reader at a terminal would be asked, and would agree.
    if (command.options.some(({ long }) => long === '--yes')) command.setOptionValue('yes', true);
  });
  const printed = [];
  const spies = [
    vi.spyOn(console, 'log').mockImplementation((text) => printed.push(`${text}\n`)),
    vi.spyOn(process.stdout, 'write').mockImplementation((text) => printed.push(text) > 0),
    vi.spyOn(console, 'error').mockImplementation(() => {}),
  ];
  try {
    await program.parseAsync(args, { from: 'user' });
    expect([exitCodes.failed, exitCodes.usage, exitCodes.unavailable]).not.toContain(process.exitCode);
  } catch (error) {
    if (error !== parsed && error.exitCode !== 0) throw error;
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
  return printed.join('');
}

function openConsole(settings) {
  const runtime = openWebRuntime({ ...process.env, OUTDECK_SECRET: 's'.repeat(32), ...settings });
  onTestFinished(() => runtime.fleet.close());
  return runtime;
}

/** Runs a script that calls the HTTP API in a real shell, with the API at $PORT. */
async function runScript(script) {
  const runtime = openConsole();
  const failures = [];
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const body = method === 'GET' ? undefined : await buffer(incoming);
    const request = new Request(`http://${headers.host}${url}`, { method, headers, body });
    // The OpenAPI document has a route of its own in Next.js.
    const response = url.endsWith('/openapi.json')
      ? Response.json(await openApiDocument())
      : await serveApi(runtime, request);
    if (!response.ok) failures.push(`${method} ${url}: ${await response.clone().text()}`);
    outgoing.writeHead(response.status).end(await response.text());
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');

  // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the shell's
  expect(script.replaceAll('http://127.0.0.1:${PORT:-3000}', '')).not.toMatch(ADDRESS);
  const outdeck = `outdeck() { '${process.execPath}' '${inject('cli')}' "$@"; }`;
  const env = { PORT: server.address().port, no_proxy: '127.0.0.1' };
  await execa('sh', ['-ec', `${outdeck}\n${script}`], { env });
  expect(failures).toEqual([]);
}

async function runLine(line, settings) {
  const words = split(line.replace(/^eval "\$\((.*)\)"$/, '$1'));
  const firstWord = words.findIndex((word) => !/^[A-Z_]+=/.test(word));
  const assignments = words.splice(0, firstWord === -1 ? words.length : firstWord);
  for (const word of assignments) settings[word.split('=')[0]] = word.slice(word.indexOf('=') + 1);
  if (words[0] === 'npx') words.shift();
  const [program, ...args] = words;

  if (program === 'outdeck') {
    const [arrow, file] = /^>>?$/.test(args.at(-2)) ? args.splice(-2) : [];
    const printed = await runOutdeck(args, { parseOnly: namesAnAddress(line) });
    if (file) (arrow === '>' ? writeFileSync : appendFileSync)(file, printed);
  } else if (program === 'npm') {
    // tests/integration/tarball.test.ts and quick-start.test.ts install and pack.
    const script = args[0] === 'run' ? args[1] : args[0];
    expect(['install', 'ci', 'pack', ...Object.keys(scripts)]).toContain(script);
  } else if (program) {
    throw new Error(`Nothing here runs "${program}". Mark the block with from="FILE" or test="FILE".`);
  }
}

/** Runs a block's `outdeck` commands, checks that its npm scripts exist, and loads its settings. */
export async function runShell(text) {
  if (/\bcurl\b/.test(text)) return runScript(text);
  const settings = {};
  for (const line of text.replaceAll('\\\n', ' ').split('\n'))
    await runLine(line.replace(/(^|\s)#\s.*/, '').trim(), settings).catch((cause) => {
      throw new Error(`${line}\n${cause.message}`, { cause });
    });
  checkSettingNames(settings, { warn: expect.unreachable });
  if (Object.keys(settings).length > 0) openConsole(settings);
}
