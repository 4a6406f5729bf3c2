import type { QueueFigures } from './figures';

/** Many queues whose names differ only in one part, as happens when an id is put into a topic's name. */
export interface QueueGroup {
  /** Such as `order-*`. */
  pattern: string;
  queues: QueueFigures[];
  /** A few that the relay has handled. They stand for the rest when Redis is asked. */
  samples: QueueFigures[];
}

const MIN_GROUP_SIZE = 200;
const MAX_GROUPS = 5;
const SAMPLES = 9;
/** A queue with an id in its name gets only the few messages about that id. */
const FEW_MESSAGES = 3;

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi;
const WORD = /[^\s.:/_-]+/g;
const LAST_WORD = /(?<=[\s.:/_-])[^\s.:/_-]+$/;

const messagesOf = ({ pending, stuck, sent }: QueueFigures): number => pending + stuck + sent;

function maskIds(name: string): string {
  return name
    .replace(UUID, '*')
    .replace(WORD, (word) => {
      if (!/[\d@]/.test(word) || /^v\d$/i.test(word)) return word;
      return /^[a-z]{3,}\d+$/i.test(word) ? word.replace(/\d+$/, '*') : '*';
    })
    .replace(/\*([\s.:/_-]\*)+/g, '*');
}

function groupsBy(queues: QueueFigures[], patternOf: (queue: QueueFigures) => string): QueueGroup[] {
  const byPattern = new Map<string, QueueFigures[]>();
  for (const queue of queues) {
    const pattern = patternOf(queue);
    const members = byPattern.get(pattern) ?? [];
    byPattern.set(pattern, members);
    members.push(queue);
  }
  return [...byPattern]
    .filter(([, members]) => members.length >= MIN_GROUP_SIZE)
    .map(([pattern, members]) => ({
      pattern,
      queues: members,
      samples: members.filter(({ sent, causes }) => sent + causes.failed > 0).slice(0, SAMPLES),
    }));
}

/** The largest groups. An id with no digit in it, such as a user's name, shows only by how little its queue holds. */
export function findQueueGroups(queues: QueueFigures[]): QueueGroup[] {
  if (queues.length < MIN_GROUP_SIZE) return [];
  const used = queues.filter((queue) => messagesOf(queue) > 0);
  const withIds = groupsBy(used, ({ name }) => maskIds(name));
  const grouped = namesIn(withIds);
  const small = used.filter((queue) => !grouped.has(queue.name) && messagesOf(queue) <= FEW_MESSAGES);
  const withWords = groupsBy(small, ({ name }) => name.replace(LAST_WORD, '*'));
  return [...withIds, ...withWords].sort((a, b) => b.queues.length - a.queues.length).slice(0, MAX_GROUPS);
}

export function namesIn(groups: QueueGroup[]): Set<string> {
  return new Set(groups.flatMap(({ queues }) => queues.map(({ name }) => name)));
}

/** Moves the groups' queues to the end, so that they push no other queue out of a list that is cut short. */
export function groupedLast<Queue extends { name: string }>(queues: Queue[], groups: QueueGroup[]): Queue[] {
  const grouped = namesIn(groups);
  return [...queues.filter(({ name }) => !grouped.has(name)), ...queues.filter(({ name }) => grouped.has(name))];
}
