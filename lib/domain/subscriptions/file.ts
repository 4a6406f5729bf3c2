import { z } from 'zod';
import { jobOptionsShape } from '../jobs';
import { configShape, secondsShape } from '../outbox-settings';
import { finishWithinShape, queueSettingsShape } from '../queue-settings';
import { jobNameShape, prefixShape, queueNameShape, routeQueuesShape, routeSizeShape } from '../routes';
import { topicPatternShape } from '../text';

const MAX_NAMES = 5_000;

/** Values by name. They are read into a Map, because any text can be a name, also `__proto__`. */
function named<Value extends z.ZodType>(name: z.ZodType<string, string>, value: Value) {
  const asMap = (given: unknown): unknown =>
    typeof given === 'object' && given !== null && !Array.isArray(given) ? new Map(Object.entries(given)) : given;
  const shape = z.preprocess(asMap, z.map(name, value).max(MAX_NAMES, `cannot have more than ${MAX_NAMES} entries`));
  return shape as z.ZodType<Map<string, z.output<Value>>> as z.ZodType<
    Map<string, z.output<Value>>,
    Record<string, z.input<Value>>
  >;
}

const routeShape = z.strictObject({
  queues: routeQueuesShape.describe('Each gets a message of its own').superRefine((queues, context) => {
    const again = queues.findIndex((queue, index) => queues.indexOf(queue) < index);
    if (again >= 0) context.addIssue({ code: 'custom', path: [again], message: `names ${queues[again]} twice` });
  }),
  jobName: jobNameShape.optional().describe("The name of its jobs. By default, their topic's"),
  prefix: prefixShape.optional().describe("BullMQ's key prefix for its queues. By default, the outbox's"),
  options: jobOptionsShape.optional().describe("BullMQ's job options"),
  maxBytes: routeSizeShape.nullish().describe('A larger payload becomes stuck. Bytes, or a size such as 256 KiB'),
});

const queueShape = z
  .strictObject({
    ...queueSettingsShape.omit({ finishWithinSeconds: true }).partial().shape,
    finishWithin: finishWithinShape.optional().describe('How long a job may stay unfinished, such as 5m'),
    limit: z.int32().min(0).nullish().describe('Messages stay in Postgres while this many jobs wait. 0 for no limit'),
  })
  .refine(({ ordered, onFailure }) => ordered || onFailure !== 'skip', {
    path: ['onFailure'],
    message: 'Only an ordered queue can skip failures. Add ordered: true.',
  });

/** What `dump` writes and `apply` reads. */
export const fileShape = z.strictObject({
  routes: named(topicPatternShape, routeShape).optional().describe('By topic pattern, in which * stands for any text'),
  queues: named(queueNameShape, queueShape).optional().describe("Settings, by the queue's name"),
  retention: z
    .strictObject({
      keep: secondsShape.optional().describe('How long history is kept, such as 30d'),
      rules: named(topicPatternShape, secondsShape).optional().describe('Other periods, by topic pattern'),
    })
    .optional(),
  config: configShape.optional(),
});
export type SubscriptionsFile = z.output<typeof fileShape>;
export type SubscriptionsInput = z.input<typeof fileShape>;

function jsonSchemaOf(shape: z.core.$ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...schema } = z.toJSONSchema(shape, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ zodSchema: { _zod }, jsonSchema }) {
      if (_zod.def.type !== 'map') return;
      const [propertyNames, additionalProperties] = [_zod.def.keyType, _zod.def.valueType].map(jsonSchemaOf);
      Object.assign(jsonSchema, { type: 'object', maxProperties: MAX_NAMES, propertyNames, additionalProperties });
    },
  });
  return schema;
}

/** For editors. */
export function fileJsonSchema(): z.core.JSONSchema.BaseSchema {
  const title = "An outbox's routes and settings, for outdeck apply";
  return { $schema: 'http://json-schema.org/draft-07/schema#', title, ...jsonSchemaOf(fileShape) };
}
