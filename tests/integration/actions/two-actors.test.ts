import fc from 'fast-check';
import { expect, test } from 'vitest';
import { advanceRuns } from '@/lib/operations/runs/drive';
import { actionRig, counts } from './rig';

// Two people preview, confirm, pause, resume, cancel and edit, while a relay sends whatever becomes due. The model knows
// only what previews promised. Each result, each job in Redis and each deleted message must be covered by a promise.

const MESSAGES = 12;
const pick = fc.nat(MESSAGES - 1);
const actor = fc.constantFrom('admin', 'operator');
const move = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({
      verb: fc.constant('preview'),
      actor,
      action: fc.constantFrom('retry', 'purge', 'redirect', 'restore', 'replay'),
      picks: fc.uniqueArray(pick, { minLength: 1, maxLength: 8 }),
    }),
  },
  { weight: 5, arbitrary: fc.record({ verb: fc.constant('start'), actor, slow: fc.boolean() }) },
  { weight: 4, arbitrary: fc.record({ verb: fc.constantFrom('pause', 'resume', 'cancel', 'step'), actor }) },
  { weight: 4, arbitrary: fc.record({ verb: fc.constant('edit'), pick }) },
);

const sum = (list) => list.reduce((total, { count }) => total + count, 0);
const unlessConflict = (error) => expect(['CONFLICT', 'NOT_FOUND']).toContain(error.code);

class Model {
  /** Each person's previews that wait for a decision, oldest first. */
  open = { admin: [], operator: [] };
  started = [];
  /** How often a person's edit has changed each message. */
  edits = new Map();
  /** The messages that an edit sent, or said it would send along. */
  sentByEdit = new Set();

  constructor(t, name, ids) {
    Object.assign(this, { t, name, ids });
  }

  /** The selected messages and, if the preview announced any more, those held with the same keys. */
  async promisedBy(selected, more) {
    const rows = await this.t.sql(
      `SELECT b.id FROM outdeck.held a JOIN outdeck.held b USING (queue, key) WHERE a.id = ANY($1) AND b.hold IN ('blocked', 'failed')`,
      [selected],
    );
    return more ? rows.map(({ id }) => id) : [];
  }

  async preview({ actor, action, picks }) {
    const ids = picks.map((n) => this.ids[n]);
    const queue = action === 'redirect' ? { queue: `${this.name}-rescue` } : {};
    const preview = await this.t.act(action, { ids, reason: 'test', dryRun: true, ...queue }, actor);
    const along = await this.promisedBy(ids, counts(preview.effects).released);
    this.open[actor].push({ preview, ids, along, edits: new Map(this.edits) });
  }

  async start({ actor, slow }) {
    const promise = this.open[actor].shift();
    if (!promise) return;
    const edited = promise.ids.filter((id) => promise.edits.get(id) !== this.edits.get(id));
    this.started.push({ ...promise, edited });
    await this.t.run('start', { id: promise.preview.id, ratePerSecond: slow ? 1 : undefined }, actor);
  }

  async control(verb, actor) {
    const { items } = await this.t.run('list', { limit: 1 });
    if (items[0]?.finishedAt === null) await this.t.run(verb, { id: items[0].id }, actor).catch(unlessConflict);
  }

  pause = ({ actor }) => this.control('pause', actor);
  resume = ({ actor }) => this.control('resume', actor);
  cancel = ({ actor }) => this.control('cancel', actor);

  async step() {
    await this.t.sql('UPDATE outdeck.runs SET next_at = now()');
    return advanceRuns(this.t.outbox);
  }

  async edit({ pick }) {
    const id = this.ids[pick];
    const input = { id, payload: JSON.stringify({ n: pick, edit: (this.edits.get(id) ?? 0) + 1 }) };
    try {
      const check = await this.t.act('edit', { ...input, dryRun: true });
      const along = await this.promisedBy([id], check.released);
      const { released } = await this.t.act('edit', { ...input, delivery: check.delivery });
      expect(released).toBeLessThanOrEqual(check.released);
      for (const sent of [id, ...along]) this.sentByEdit.add(sent);
      this.edits.set(id, (this.edits.get(id) ?? 0) + 1);
    } catch (error) {
      unlessConflict(error);
    }
  }

  async check() {
    const { t } = this;
    const [maySend, mayRemove, replays] = [new Set(this.sentByEdit), new Set(), []];
    for (const { preview, ids, along, edited } of this.started) {
      const run = await t.run('get', { id: preview.id });
      const { items: taken } = await t.run('messages', { id: preview.id });
      const [forecast, effects] = [counts(preview.effects), counts(run.effects)];
      const chosen = taken.filter((id) => ids.includes(id));
      expect(chosen).toHaveLength(run.changed);
      expect(chosen.length + run.remaining).toBe(preview.remaining - (sum(run.skipped) - sum(preview.skipped)));
      expect(taken.filter((id) => !ids.includes(id) && !along.includes(id))).toEqual([]);
      for (const code of ['released', 'history-deleted', 'fanned-out'])
        expect(effects[code] ?? 0, `${code} by run ${run.id}`).toBeLessThanOrEqual(forecast[code] ?? 0);
      if (run.action !== 'replay') expect(chosen.filter((id) => edited.includes(id))).toEqual([]);

      if (run.action === 'replay') replays.push(...taken);
      else for (const id of taken) (run.action === 'purge' ? mayRemove : maySend).add(id);
      if (effects.released) for (const id of along) maySend.add(id);
    }

    const rows = await t.sql(
      `SELECT id, hold, s.id IS NOT NULL AS sent FROM outdeck.messages LEFT JOIN outdeck.held USING (id)
       LEFT JOIN outdeck.sent s USING (id) WHERE id = ANY($1)`,
      [this.ids],
    );
    const jobs = [...(await t.numbers(this.name)), ...(await t.numbers(`${this.name}-rescue`))];
    for (const [n, id] of this.ids.entries()) {
      const row = rows.find((candidate) => candidate.id === id);
      if (!row || row.hold === 'discarded') expect([...mayRemove], `message ${id} was removed`).toContain(id);
      if (row?.sent) expect([...maySend], `message ${id} was sent`).toContain(id);
      const expected = Number(row?.sent ?? false) + replays.filter((replayed) => replayed === id).length;
      expect(
        jobs.filter((number) => number === n),
        `jobs of message ${id}`,
      ).toHaveLength(expected);
    }
    const heads = await t.sql(
      `SELECT DISTINCT ON (queue, key) hold FROM outdeck.held WHERE hold IN ('failed', 'blocked') ORDER BY queue, key, position`,
    );
    expect(
      heads.filter(({ hold }) => hold === 'blocked'),
      'keys blocked by nothing',
    ).toEqual([]);
  }
}

test('whatever two people do, each run does what its preview said, and nothing else is sent or deleted', async () => {
  const t = await actionRig();
  let round = 0;
  const property = fc.asyncProperty(fc.array(move, { minLength: 24, maxLength: 24 }), async (moves) => {
    const name = `orders-${++round}`;
    await t.blockKey(name, MESSAGES, { keys: 3, from: 0 });
    const rows = await t.sql('SELECT id FROM outdeck.messages WHERE topic = $1 ORDER BY id', [name]);
    const model = new Model(
      t,
      name,
      rows.map(({ id }) => id),
    );

    for (const next of moves) await Promise.all([model[next.verb](next), t.drain()]);
    for (const { preview } of model.started)
      if ((await t.run('get', { id: preview.id })).status === 'paused') await t.run('cancel', { id: preview.id });
    while ((await model.step()) !== undefined);
    await t.drain();
    await model.check();
  });
  await fc.assert(property, { seed: 12, numRuns: process.env.FULL_SIZE ? 60 : 10, endOnFailure: true });
});
