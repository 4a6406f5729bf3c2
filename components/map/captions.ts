import { formatEstimate, totalOf } from '@/lib/domain/counts';
import { formatCompact, formatCount, formatRate, formatRelative, plural } from '@/lib/domain/format';
import { countOf } from '@/lib/domain/health';
import type { Flow, MappedQueue, OutboxMap, Trouble } from '@/lib/domain/map';
import { formatTerm, quoteValue } from '@/lib/domain/query/format';
import { type Cause, causes } from '@/lib/domain/states';
import { groupsOf, type MapEdge, type MapNode } from './graph';

/** What a box says. */
export interface Caption {
  title: string;
  note: string;
  tone: 'plain' | 'absent' | 'warning' | 'danger';
  /** The findings behind the tone, in full. */
  explanation?: string;
  /** Lists its messages. */
  query: string;
}

export interface Rate {
  perSecond: number;
  text: string;
  /** False for completions while no worker follows the jobs. */
  isKnown: boolean;
  /** Lists the messages on the line, unless it joins a group. */
  query: string | undefined;
}

const MAX_EXPLAINED = 3;

const causesIn = ({ terms }: Trouble): Cause[] => causes.filter((cause) => terms.includes(cause));
const flowKey = ({ topic, route, queue }: Flow): string => JSON.stringify([topic, route, queue]);
const sum = <Item>(items: Item[], of: (item: Item) => number): number =>
  items.reduce((total, item) => total + of(item), 0);
const parts = (...texts: (string | false | 0 | undefined)[]): string => texts.filter(Boolean).join(' · ');

/** Such as `billing.*`, for names that start alike. */
export function titleOf({ names }: MapNode): string {
  const [first = ''] = names;
  if (names.length === 1) return first;
  let length = first.length;
  while (!names.every((name) => name.startsWith(first.slice(0, length)))) length--;
  return length > 2 ? `${first.slice(0, length)}*` : `${first}, …`;
}

function termOf({ column, names: [name = ''] }: MapNode): string {
  if (column === 'route') return `topic:${name.replace(/[^*]+/g, quoteValue)}`;
  return formatTerm(column === 'topic' ? 'topic' : 'queue', name);
}

/** An event has a message on each of its queues, so the busiest of those stands for the event. */
function eventsPerSecond(flows: Flow[]): number {
  const byTopic = groupsOf(flows, ({ topic }) => topic ?? '');
  return sum(byTopic, (own) => Math.max(...own.map(({ perSecond }) => perSecond)));
}

/** The newest figures, for boxes and lines that may have been laid out from an earlier answer. */
export class Captions {
  private readonly flows: Map<string, Flow>;
  private readonly queues: Map<string, MappedQueue>;

  constructor(private readonly map: OutboxMap) {
    this.flows = new Map(map.flows.map((flow) => [flowKey(flow), flow]));
    this.queues = new Map(map.queues.map((queue) => [queue.name, queue]));
  }

  rateOf({ from, to, flows: earlier }: MapEdge): Rate {
    const flows = earlier.flatMap((flow) => this.flows.get(flowKey(flow)) ?? []);
    const perSecond = {
      topic: 0,
      route: eventsPerSecond(flows),
      queue: sum(flows, (flow) => flow.perSecond),
      consumers: sum(this.queuesOf(to), (queue) => queue.completedPerSecond ?? 0),
    }[to.column];
    const isKnown = to.column !== 'consumers' || this.queuesOf(to).every((queue) => queue.completedPerSecond !== null);
    const isRough = to.column !== 'consumers' && flows.some(({ estimated }) => estimated);
    const terms = (to.column === 'queue' ? [from, to] : [from]).map((node) => node.names.length === 1 && termOf(node));
    return {
      perSecond,
      text: isKnown ? `${isRough ? '~' : ''}${formatRate(perSecond)}` : 'unknown',
      isKnown,
      query: terms.includes(false) ? undefined : terms.join(' '),
    };
  }

  of(node: MapNode): Caption {
    const size = node.names.length;
    const caption: Caption = { title: titleOf(node), note: '', tone: 'plain', query: termOf(node) };
    if (node.column === 'route') return size > 1 ? { ...caption, title: plural(size, 'route') } : caption;
    if (node.column === 'topic') return this.ofTopics(node, caption);
    const queues = this.queuesOf(node);
    const { figures, otherwise, ...look } = node.column === 'queue' ? ofQueues(queues) : ofConsumers(queues);
    const members = size > 1 && node.column === 'queue' && plural(size, 'queue');
    const trouble = queues.flatMap((queue) => queue.trouble).filter(({ at }) => at === node.column);
    const [worst] = trouble;
    if (!worst) return { ...caption, ...look, note: parts(members, ...figures) || otherwise };

    // The most urgent finding takes the note, and the link then lists the messages concerned.
    const stuck = sum(queues, (queue) => sum(causesIn(worst), (cause) => queue.causes[cause]));
    const isGrave = worst.severity === 'critical' || causesIn(worst).some((cause) => cause !== 'overdue');
    return {
      ...caption,
      ...look,
      note: parts(worst.label, members || (stuck > 0 ? `${formatCount(stuck)} stuck` : figures[0])),
      tone: isGrave ? 'danger' : 'warning',
      explanation: trouble
        .slice(0, MAX_EXPLAINED)
        .map(({ message }) => message)
        .join(' '),
      query: `${worst.terms} ${caption.query}`.trim(),
    };
  }

  private queuesOf({ names }: MapNode): MappedQueue[] {
    return names.flatMap((name) => this.queues.get(name) ?? []);
  }

  private ofTopics({ names }: MapNode, caption: Caption): Caption {
    const members = new Set<string | null>(names);
    const topics = this.map.topics.filter(({ name }) => members.has(name));
    const count = names.length > 1 && plural(names.length, 'topic');
    if (topics.some(({ unconsumed }) => unconsumed))
      return { ...caption, tone: 'absent', note: parts(count, count ? 'not consumed' : 'Nobody consumes it') };
    const newest = Math.max(...topics.map(({ lastAt }) => Date.parse(lastAt)));
    const last = topics.length > 0 && `Last event ${formatRelative(Math.min(0, newest - Date.now()))}`;
    return { ...caption, note: parts(count || last) };
  }
}

interface Summary extends Partial<Pick<Caption, 'title' | 'tone'>> {
  figures: string[];
  /** The note where there is no figure to give. */
  otherwise: string;
}

const figure = (count: number, word: string): string[] => (count > 0 ? [`${formatCompact(count)} ${word}`] : []);

function ofQueues(queues: MappedQueue[]): Summary {
  const pending = totalOf(queues.map((queue) => countOf(queue, 'pending')));
  const waiting = sum(queues, ({ jobs }) => (jobs ? jobs.waiting + jobs.waitingChildren + jobs.delayed : 0));
  return {
    figures: [...(pending.count > 0 ? [`${formatEstimate(pending)} pending`] : []), ...figure(waiting, 'waiting')],
    otherwise: queues.every(({ jobs }) => jobs) ? 'Nothing waits' : 'Nothing pending',
  };
}

function ofConsumers(queues: MappedQueue[]): Summary {
  if (queues.every(({ consumed }) => consumed === false))
    return { title: 'No consumer', tone: 'absent', figures: [], otherwise: 'None is listening' };
  if (queues.some(({ jobs }) => !jobs)) return { title: 'Consumers', figures: [], otherwise: 'Redis cannot be asked' };
  const connected = sum(queues, ({ jobs }) => jobs?.consumers ?? 0);
  return {
    title: connected > 0 ? plural(connected, 'consumer') : 'Consumers',
    figures: figure(
      sum(queues, ({ jobs }) => jobs?.active ?? 0),
      'running',
    ),
    otherwise: 'Listening',
  };
}
