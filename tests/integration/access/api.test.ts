import { createORPCClient } from '@orpc/client';
import { RPCLink } from '@orpc/client/fetch';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { serveRpc } from '@/lib/api/mounts';
import { openApiDocument } from '@/lib/api/openapi';
import { ORIGIN, operations, testWeb } from '../../support/web';

const MIB = 1024 * 1024;

test('every error has a code and a sentence', async () => {
  const t = await testWeb();
  const admin = await t.bearer('admin');
  const tokens = 'POST /api/v1/tokens';
  for (const [line, body, status, code, message] of [
    ['GET /api/v1/nothing', undefined, 404, 'NOT_FOUND', 'There is no such path'],
    ['GET /api/v1', undefined, 404, 'NOT_FOUND', 'There is no such path'],
    ['GET /api/v1/outboxes/other/status', undefined, 404, 'NOT_FOUND', 'The outboxes are: default.'],
    ['PUT /api/v1/tokens', undefined, 405, 'METHOD_NOT_ALLOWED', 'This path takes GET or POST, not PUT.'],
    [tokens, '{"name": ', 400, 'BAD_INPUT', 'The body is not valid JSON'],
    [tokens, new Uint8Array([0x7b, 0xff]), 400, 'BAD_INPUT', 'The body is not valid JSON'],
    [tokens, '[]', 400, 'BAD_INPUT', 'The body must be a JSON object.'],
    [tokens, undefined, 400, 'BAD_INPUT', '"name" is missing.'],
    [tokens, { name: 7, role: 'root' }, 400, 'BAD_INPUT', '"name" must be text. "role" must be one of: viewer, op'],
    [tokens, { name: 'a', role: 'admin', expires_in: '1h' }, 400, 'BAD_INPUT', 'Did you mean "expiresIn"?'],
    [`${tokens}?expiresIn=1h`, { name: 'a', role: 'admin' }, 400, 'BAD_INPUT', 'in the JSON body'],
    [tokens, `{"name":${'['.repeat(200_000)}`, 400, 'BAD_INPUT', 'nested more than 16 levels'],
    [`GET /api/v1/me?a${'[a]'.repeat(2_000)}=1`, undefined, 400, 'BAD_INPUT', 'nested more than 16 levels'],
    [tokens, `{"name":[${'{},'.repeat(200_000)}0]}`, 413, 'TOO_LARGE', 'more than 200,000 values'],
    [tokens, { name: 'a'.repeat(MIB) }, 413, 'TOO_LARGE', 'larger than 1 MiB'],
  ]) {
    const answer = await admin(line, body);
    expect([answer.status, answer.body], line).toMatchObject([
      status,
      { code, message: expect.stringContaining(message) },
    ]);
  }
  expect((await admin('PUT /api/v1/tokens')).headers.get('allow')).toBe('GET, POST');
  expect((await t.client()('GET /api/v1/me')).headers.get('www-authenticate')).toBe('Bearer');

  const asCurlSendsIt = { 'content-type': 'application/x-www-form-urlencoded' };
  expect((await admin(tokens, `\uFEFF{"name":"${'['.repeat(50)}\\"","role":"viewer"}`, asCurlSendsIt)).status).toBe(
    200,
  );
});

test('a body without end is cut off at the limit, and is not read for a stranger', async () => {
  const t = await testWeb();
  async function bytesRead(client) {
    let sent = 0;
    const pull = (body) => {
      sent += 65_536;
      body.enqueue(new Uint8Array(65_536));
    };
    const { status } = await client('POST /api/v1/tokens', new ReadableStream({ pull }, { highWaterMark: 0 }));
    return [status, sent];
  }
  expect(await bytesRead(await t.bearer('admin'))).toEqual([413, MIB + 65_536]);
  expect(await bytesRead(await t.bearer('viewer'))).toEqual([403, 0]);
  expect(await bytesRead(t.client())).toEqual([401, 0]);
});

test('a parameter left blank counts as not given, and only an edit may have a large body', async () => {
  const t = await testWeb();
  const admin = await t.bearer('admin');
  await t.enqueue('orders', {}, { sendAt: '2100-01-01' });
  const { status, body } = await admin('GET /api/v1/outboxes/default/messages?q=&limit=&cursor=');
  expect([status, body]).toMatchObject([200, { items: [{ topic: 'orders' }] }]);
  const edit = (payload) =>
    admin(`POST /api/v1/outboxes/default/messages/${body.items[0].id}/edit`, { payload, dryRun: true });
  expect((await edit(JSON.stringify('"'.repeat(4 * MIB - 1)))).status).toBe(200);
  expect((await edit(' '.repeat(25 * MIB))).status).toBe(413);
});

test("the console's client gets the same codes and sentences", async () => {
  const t = await testWeb();
  const { token } = await t.access.tokens.create({ name: 'console', role: 'admin' });
  const link = (headers) =>
    new RPCLink({ url: `${ORIGIN}/api/rpc`, headers, fetch: (request) => serveRpc(t.runtime, request) });
  await expect(createORPCClient(link({})).people.me()).rejects.toMatchObject({ code: 'UNAUTHORIZED', status: 401 });
  const client = createORPCClient(link({ authorization: `Bearer ${token}` }));
  await expect(client.tokens.create({ name: '', role: 'admin' })).rejects.toMatchObject({
    code: 'BAD_INPUT',
    message: '"name" cannot be empty.',
  });
});

test('OpenAPI describes every operation, with its role and its errors', async () => {
  const { paths } = await openApiDocument();
  for (const { route, role } of operations) {
    expect(paths[route.path.replace('{+', '{')][route.method.toLowerCase()], route.path).toMatchObject({
      summary: expect.any(String),
      'x-role': role,
      responses: { default: expect.anything() },
    });
  }
});

const awkward = fc.constantFrom(
  ...['', ' ', '\0', 'a\0b', '\ud800', '%', '%00', '%E0%A4%A', "'", '"', '\\', '..', '__proto__', 'constructor', 'a:b'],
  ...['0', '1', '-1', '1.5', '1e400', '2147483648', '9223372036854775808', 'NaN', 'true', 'null', '{}', '[1]', '*'],
  ...['7d', '99999999999y', '0000-00-00', '+275760-09-14T00:00:00Z', 'orders', 'state:pending', 'x'.repeat(3_000)],
  ...[0, 1, -1, 0.5, 2 ** 31, 2 ** 53 - 1, 1e308, true, null],
);
const junk = fc.oneof({ weight: 4, arbitrary: awkward }, fc.string({ unit: 'binary' }), fc.jsonValue({ maxDepth: 2 }));

/** Values for a JSON schema. Most fit it, so that requests get past validation and into the operation. */
function valuesFor(schema = {}) {
  const fitting = (() => {
    if (schema.enum) return fc.constantFrom(...schema.enum);
    if (schema.anyOf) return fc.oneof(...schema.anyOf.map(valuesFor));
    if (schema.type === 'array') return fc.array(valuesFor(schema.items), { maxLength: 3 });
    if (schema.type === 'boolean') return fc.boolean();
    if (schema.type === 'integer' || schema.type === 'number')
      return fc.constantFrom(schema.minimum ?? 0, schema.maximum ?? 1, 1);
    if (!schema.properties)
      return fc.oneof(fc.constantFrom('1', 'orders', '1h', '{}', 'viewer@example.com'), awkward.map(String));
    const fields = Object.entries(schema.properties).map(([name, field]) => [name, valuesFor(field)]);
    return fc.record(Object.fromEntries(fields), { requiredKeys: schema.required ?? [], noNullPrototype: true });
  })();
  return fc.oneof({ weight: 7, arbitrary: fitting }, junk);
}

const inUrl = (value) => encodeURIComponent((typeof value === 'string' ? value : JSON.stringify(value)).toWellFormed());

test('no malformed request gets a 500', async () => {
  const t = await testWeb();
  // Out of reach of the generated ids, or a request would revoke it.
  await t.sql('ALTER SEQUENCE outdeck.tokens_id_seq RESTART 1000');
  const admin = await t.bearer('admin');
  await t.enqueueMany('orders', 3);
  const { paths } = await openApiDocument();
  const signIns = ['password', 'link', 'setup', 'sso', 'sign-out'].map((way) => ({
    line: `POST /api/auth/${way}`,
    body: { properties: { email: {}, password: {}, secret: {}, next: {} }, required: ['secret'] },
  }));
  const calls = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { parameters, requestBody }]) => ({
      line: `${method.toUpperCase()} /api/v1${path.replace('{outbox}', 'default')}`,
      parameters: parameters?.filter(({ name }) => name !== 'outbox'),
      body: requestBody?.content['application/json'].schema,
    })),
  );

  const failures = new Map();
  for (const { line, parameters = [], body } of [...signIns, ...calls]) {
    const requests = fc.record({
      values: fc.tuple(
        ...parameters.map(({ schema, required }) => fc.option(valuesFor(schema), { freq: required ? 50 : 2 })),
      ),
      text: body
        ? fc.oneof({ weight: 9, arbitrary: valuesFor(body).map((value) => JSON.stringify(value)) }, fc.string())
        : fc.constant(undefined),
    });
    for (const { values, text } of fc.sample(requests, { seed: 6, numRuns: Number(process.env.FUZZ_RUNS ?? 20) })) {
      const filled = parameters.reduce((url, { name, in: place }, index) => {
        if (place === 'path') return url.replace(`{${name}}`, inUrl(values[index]));
        return values[index] === null ? url : `${url}&${name}=${inUrl(values[index])}`;
      }, `${line}?`);
      const { status, body: answer } = await admin(filled, text);
      if (status === 500 || (status >= 400 && !answer.code)) failures.set(line, `${filled} ${text}`.slice(0, 400));
    }
  }
  expect([...failures.values()]).toEqual([]);
  expect((await admin('GET /api/v1/me')).status).toBe(200);
});
