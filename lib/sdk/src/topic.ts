import { OutdeckSdkError } from './errors.js';
import type { Received } from './json.js';

interface SchemaIssue {
  readonly message: string;
  readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined;
}

type SchemaResult<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: ReadonlyArray<SchemaIssue> };

/** The part of Standard Schema that topics use. Zod, Valibot and ArkType schemas all have it. */
export interface Schema<Input = unknown, Output = Input> {
  readonly '~standard': {
    readonly validate: (value: unknown) => SchemaResult<Output> | Promise<SchemaResult<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

/** A job's name, and the options that BullMQ's `queue.add` has under the same names. */
export interface JobSettings {
  /** By default the route's job name, or else the topic. */
  name?: string | undefined;
  /** From 1, the most urgent, to 2,097,151. Jobs with 0 or none run before all of those. */
  priority?: number | undefined;
  attempts?: number | undefined;
  /** A number is a fixed delay in milliseconds. */
  backoff?: number | { type: string; delay?: number | undefined; jitter?: number | undefined } | undefined;
}

interface TopicOptions {
  /** The settings of the topic's jobs, where an event has none of its own. */
  job: JobSettings;
}

/** A topic's name with the type that producers give (`Input`) and the type that consumers get (`Output`). */
export interface Topic<Input = unknown, Output = unknown> {
  readonly name: string;
  readonly schema: Schema<Input, Output> | undefined;
  readonly job?: JobSettings | undefined;
  /** Gives a job's data its type, and checks it where the topic has a schema. */
  parse(data: unknown): Promise<Output>;
}

/** The type of a topic's payload in the consumer. */
export type PayloadOf<Of extends Topic> = Awaited<ReturnType<Of['parse']>>;

function describeIssue({ path = [], message }: SchemaIssue): string {
  const steps = path.map((step) => String(typeof step === 'object' ? step.key : step));
  return `${['payload', ...steps].join('.')}: ${message}`;
}

/** Gives the checked value. It is a promise only where the schema itself is asynchronous. */
export function check(name: string, schema: Schema, data: unknown): unknown {
  const judge = (result: SchemaResult<unknown>): unknown => {
    if (!result.issues) return result.value;
    const problems = result.issues.slice(0, 10).map(describeIssue).join('; ');
    throw new OutdeckSdkError('BAD_PAYLOAD', `The payload does not fit the topic "${name}". ${problems}`);
  };
  const result = schema['~standard'].validate(data);
  return 'then' in result ? Promise.resolve(result).then(judge) : judge(result);
}

/** Types a topic once for both sides. A schema describes the payload as JSON, which is how the consumer sees it. */
export function defineTopic<Payload>(name: string, options?: TopicOptions): Topic<Payload, Received<Payload>>;
export function defineTopic<Input, Output>(
  name: string,
  schema: Schema<Input, Output>,
  options?: TopicOptions,
): Topic<Input, Output>;
export function defineTopic(name: string, second?: Schema | TopicOptions, third?: TopicOptions): Topic {
  const hasSchema = typeof (second as Schema | undefined)?.['~standard']?.validate === 'function';
  if (second !== undefined && !hasSchema && !('job' in Object(second)))
    throw new OutdeckSdkError('BAD_ARGUMENT', `The schema of "${name}" is not a Standard Schema, such as Zod's.`);
  const schema = hasSchema ? (second as Schema) : undefined;
  return {
    name,
    schema,
    job: (third ?? (hasSchema ? undefined : (second as TopicOptions | undefined)))?.job,
    parse: async (data) => (schema ? check(name, schema, data) : data),
  };
}
