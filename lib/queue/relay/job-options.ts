import type { JobOptions } from '@/lib/domain/jobs';

/** No removal option: on a job it would override the consumer's own. */
const defaults: JobOptions = { attempts: 3, backoff: { type: 'exponential', delay: 1_000 } };
const traceHeaders = ['traceparent', 'tracestate', 'baggage'];

export interface SharedOptions {
  /** The options as JSON, without the closing brace. */
  opening: string;
  priority: number;
}

// Older releases of BullMQ 5 read "idof" from a job's options. They need it to put a failure in the ledger, but on an
// ordered queue it would make them release the failed job's successor. There the failed job itself stays as evidence.
const forced = { unordered: { idof: true }, ordered: { idof: false, removeOnFail: false } };

/** What many jobs have in common, encoded once. */
export function sharedOptions(kind: keyof typeof forced, ...layers: (JobOptions | undefined)[]): SharedOptions {
  const options: JobOptions = Object.assign({}, defaults, ...layers, forced[kind]);
  return { opening: JSON.stringify(options).slice(0, -1), priority: options.priority ?? 0 };
}

export interface Envelope {
  key: string | null;
  tenant: string | null;
  /** JSON text. */
  headers: string | null;
}

interface Extras {
  reprocess: string | undefined;
  /** Given where the job's name is not the topic. */
  topic: string | undefined;
}

/** BullMQ keeps a job's `telemetry.metadata` under `tm`, and bullmq-otel reads a carrier's JSON from it. */
function telemetryMember(headers: string): string {
  if (!headers.includes('"traceparent"')) return '';
  const all: Record<string, unknown> = JSON.parse(headers);
  const carrier = traceHeaders.flatMap((name) => (typeof all[name] === 'string' ? [[name, all[name]]] : []));
  return `,"tm":${JSON.stringify(JSON.stringify(Object.fromEntries(carrier)))}`;
}

/** A job's options as BullMQ stores them. The consumer finds the event's envelope in `job.opts.outdeck`. */
export function optionsJson(
  shared: SharedOptions,
  jobId: string,
  { key, tenant, headers }: Envelope,
  { reprocess, topic }: Extras,
): string {
  let envelope = topic === undefined ? '' : `,"topic":${JSON.stringify(topic)}`;
  if (key !== null) envelope += `,"key":${JSON.stringify(key)}`;
  if (tenant !== null) envelope += `,"tenant":${JSON.stringify(tenant)}`;
  if (headers !== null) envelope += `,"headers":${headers}`;
  if (reprocess !== undefined) envelope += `,"reprocess":${JSON.stringify(reprocess)}`;
  const telemetry = headers === null ? '' : telemetryMember(headers);
  return `${shared.opening},"jobId":"${jobId}"${telemetry},"outdeck":{${envelope.slice(1)}}}`;
}
