import { formatEstimate, totalOf } from '@/lib/domain/counts';
import { findingKinds } from '@/lib/domain/findings';
import { formatCompact, formatCount, formatRelative, plural } from '@/lib/domain/format';
import { countOf } from '@/lib/domain/health';
import type { Flow, MappedQueue, OutboxMap, Trouble } from '@/lib/domain/map';
import { formatTerm, quoteValue } from '@/lib/domain/query/format';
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
  /** Lists the messages on the line, unless it joins a group. */
  query: string | undefined;
}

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
      consumers: sum(this.queuesOf(to), (queue) => queue.outPerSecond),
    }[to.column];
    const isRough = to.column !== 'consumers' && flows.some(({ estimated }) => estimated);
    const terms = (to.column === 'queue' ? [from, to] : [from]).map((node) => node.names.length === 1 && termOf(node));
    return {
      perSecond,
      text: `${isRough ? '~' : ''}${formatCompact(perSecond)}/s`,
      query: terms.includes(false) ? undefined : terms.join(' '),
    };
  }

  of(node: MapNode): Caption {
    const size = node.names.length;
    const caption: Caption = { title: titleOf(node), note: '', tone: 'plain', query: termOf(node) };
    if (node.column === 'route') return size > 1 ? { ...caption, title: plural(size, 'route') } : caption;
    if (node.column === 'topic') return this.ofTopics(node, caption);
    const queues = this.queuesOf(node);
    const own = node.column === 'queue' ? ofQueues(queues) : ofConsumers(queues);
    const trouble = queues.flatMap((queue) => queue.trouble).filter(({ at }) => at === node.column);
    const marked = withTrouble({ ...caption, ...own }, trouble, queues);
    if (size === 1 || node.column === 'consumers') return marked;
    return { ...marked, note: parts(plural(size, 'queue'), marked.note !== NOTHING_WAITS && marked.note) };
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
    const isActive = this.map.flows.some(({ topic, perSecond }) => perSecond > 0 && members.has(topic));
    const last = topics.length > 0 && `Last event ${formatRelative(Math.min(0, newest - Date.now()))}`;
    return { ...caption, note: count || parts(isActive ? 'Active' : last) };
  }
}

const NOTHING_WAITS = 'Nothing waits';

function ofQueues(queues: MappedQueue[]): Partial<Caption> {
  const pending = totalOf(queues.map((queue) => countOf(queue, 'pending')));
  const waiting = sum(queues, ({ jobs }) => (jobs ? jobs.waiting + jobs.waitingChildren + jobs.delayed : 0));
  const note = parts(
    pending.count && `${formatEstimate(pending)} pending`,
    waiting && `${formatCount(waiting)} waiting`,
  );
  return { note: note || (queues.every(({ jobs }) => jobs) ? NOTHING_WAITS : 'Nothing pending') };
}

function ofConsumers(queues: MappedQueue[]): Partial<Caption> {
  if (queues.every(({ consumed }) => consumed === false))
    return { title: 'No consumer', note: 'None is listening', tone: 'absent' };
  if (queues.some(({ jobs }) => !jobs)) return { title: 'Consumers', note: 'Redis could not be asked' };
  const connected = sum(queues, ({ jobs }) => jobs?.consumers ?? 0);
  const running = sum(queues, ({ jobs }) => jobs?.active ?? 0);
  const idle = queues.some(({ consumed }) => consumed) ? 'No job running' : 'None seen yet';
  return {
    title: connected > 0 ? plural(connected, 'consumer') : 'Consumers',
    note: running > 0 ? `${plural(running, 'job')} running` : idle,
  };
}

/** The most urgent finding takes the box's note, and its link then lists the messages concerned. */
function withTrouble(caption: Caption, trouble: Trouble[], queues: MappedQueue[]): Caption {
  const [worst] = trouble;
  if (!worst) return caption;
  const { query } = findingKinds[worst.code];
  const failed = sum(queues, ({ causes }) => causes.consumer);
  const stuck = worst.at === 'consumers' ? failed : sum(queues, (queue) => queue.stuck) - failed;
  const isStuck = query?.startsWith('cause:') && stuck > 0;
  const hasFailed = isStuck && worst.code !== 'messages-overdue';
  const stuckQuery = worst.at === 'queue' ? 'cause:failed,blocked,overdue' : query;
  return {
    ...caption,
    note: parts(
      worst.label,
      isStuck ? `${formatCount(stuck)} stuck` : worst.at === 'queue' && /^\S*\d\S* \w+/.exec(caption.note)?.[0],
    ),
    tone: worst.severity === 'critical' || hasFailed ? 'danger' : 'warning',
    explanation: trouble
      .slice(0, 3)
      .map(({ message }) => message)
      .join(' '),
    query: [isStuck ? stuckQuery : query, caption.query].filter(Boolean).join(' '),
  };
}
