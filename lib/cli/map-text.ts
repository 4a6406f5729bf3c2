import { formatRate } from '@/lib/domain/format';
import type { MappedQueue, OutboxMap } from '@/lib/domain/map';
import { table } from './output';

function consumersText({ consumed, jobs }: MappedQueue): string | number {
  if (consumed === null) return 'unknown';
  return consumed ? jobs?.consumers || 'some' : 'none';
}

export function mapText({ flows, topics, queues, outages, complete }: OutboxMap): string {
  if (flows.length === 0) return 'No topics or routes yet.';
  const byName = new Map(queues.map((queue) => [queue.name, queue]));
  const rows = flows.map(({ topic, route, queue, perSecond, estimated }) => {
    const target = byName.get(queue);
    const trouble = target?.trouble.map(({ code }) => code).join(', ');
    const rate = `${estimated ? '~' : ''}${formatRate(perSecond)}`;
    return [topic, route, queue, rate, target && consumersText(target), trouble || null];
  });
  const unconsumed = topics.filter((topic) => topic.unconsumed).map(({ name }) => name);
  return [
    ...outages.map(({ message }) => message),
    table(['topic', 'route', 'queue', 'rate', 'consumers', 'findings'], rows),
    ...(unconsumed.length > 0 ? [`Nobody consumes: ${unconsumed.join(', ')}`] : []),
    ...(complete ? [] : ['There are too many topics or queues to list them all.']),
  ].join('\n\n');
}
