import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test } from 'vitest';
import { slackChannel, webhookChannel } from '@/lib/operations/alerts/channels';
import { openFleet } from '@/lib/runtime/fleet';
import { runAlerts } from '@/worker/alerts';
import { Link } from '../../support/link';
import { runCli } from '../../support/outbox';
import { watchedOutbox } from './support';

const SECRET = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;
const CONSOLE = 'https://outdeck.example.com';

/** A loopback receiver that refuses its first requests. */
async function receiver(refusals = 0) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ headers: request.headers, body: await text(request) });
    response.writeHead(requests.length > refusals ? 204 : 503).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const notices = () => requests.slice(refusals).map(({ body, headers }) => new Webhook(SECRET).verify(body, headers));
  return {
    url: `http://127.0.0.1:${server.address().port}/hook`,
    requests,
    notices,
    told: (...events) =>
      expect
        .poll(() => notices().map(({ type, finding }) => `${type} ${finding.code}`), { timeout: 90_000 })
        .toEqual(events),
  };
}

/** What a web process runs. */
function watch(env, channels) {
  const fleet = openFleet({ OUTDECK_LOG_LEVEL: 'silent', ...env });
  const stop = new AbortController();
  const watching = runAlerts(fleet, { channels, consoleUrl: CONSOLE, severity: 'warning' }, stop.signal);
  onTestFinished(async () => {
    stop.abort();
    await watching;
    await fleet.close();
  });
}

const isWatched = (box) =>
  expect.poll(() => box.sql(`SELECT FROM outdeck.duties WHERE name = 'alerts:default'`)).toHaveLength(1);

async function deadWorker() {
  const [box, hook] = await Promise.all([watchedOutbox(), receiver(1)]);
  const env = {
    ...box.env,
    OUTDECK_ALERT_WEBHOOK_URL: hook.url,
    OUTDECK_ALERT_WEBHOOK_SECRET: SECRET,
    OUTDECK_URL: CONSOLE,
  };
  const worker = runCli(['worker'], env);
  await Promise.all([box.finds(), isWatched(box)]);
  for (const _ of [1, 2]) watch(box.env, [webhookChannel(hook.url, SECRET)]);

  worker.kill('SIGKILL');
  await hook.told('finding.opened no-worker');
  runCli(['worker'], env);
  await hook.told('finding.opened no-worker', 'finding.resolved no-worker');

  const [opened, resolved] = hook.notices();
  expect(opened).toMatchObject({ outbox: 'default', url: `${CONSOLE}/o/default/workers`, alertId: resolved.alertId });
  const [refused, accepted] = hook.requests.map(({ headers }) => headers['webhook-id']);
  expect(accepted).toBe(refused);
  await expect
    .poll(() => box.sql('SELECT FROM outdeck.alerts UNION ALL SELECT FROM outdeck.alert_notices'))
    .toEqual([]);
}

async function homeDown() {
  const [box, hook] = await Promise.all([watchedOutbox(), receiver()]);
  box.cli('worker');
  await box.finds();
  const link = await Link.to(box.env.DATABASE_URL);
  for (const _ of [1, 2]) watch({ ...box.env, DATABASE_URL: link.url }, [webhookChannel(hook.url, SECRET)]);
  onTestFinished(() => link.close());
  await isWatched(box);
  const [first] = await box.sql(`SELECT taken_until FROM outdeck.duties WHERE name = 'alerts:default'`);
  await expect
    .poll(() =>
      box.sql(`SELECT FROM outdeck.duties WHERE name = 'alerts:default' AND taken_until > $1::timestamptz + '1 s'`, [
        first.taken_until,
      ]),
    )
    .toHaveLength(1);

  link.sever();
  await hook.told('finding.opened postgres-down');
  link.restore();
  await hook.told('finding.opened postgres-down', 'finding.resolved postgres-down');
  expect(new Set(hook.notices().map(({ alertId }) => alertId)).size).toBe(1);
}

test('one alert and one resolution: for the only worker killed, and for the database that holds the alerts', async () => {
  await Promise.all([deadWorker(), homeDown()]);
}, 180_000);

test("Slack gets users' text as text", async () => {
  const hook = await receiver();
  const finding = {
    severity: 'warning',
    message: 'Paused: <!channel> & <http://x|y>',
    evidence: ['1 pending'],
    next: { text: 'Resume.' },
  };
  await slackChannel(hook.url).send({
    type: 'finding.opened',
    outbox: 'shop',
    environment: 'production',
    finding,
    url: CONSOLE,
  });
  expect(JSON.parse(hook.requests[0].body).text.split('\n')).toEqual([
    'Warning in shop (production): Paused: &lt;!channel&gt; &amp; &lt;http://x|y&gt;',
    '• 1 pending',
    'Next: Resume.',
    `<${CONSOLE}|Open in Outdeck>`,
  ]);
});
