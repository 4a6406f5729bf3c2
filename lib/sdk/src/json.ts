import { OutdeckSdkError } from './errors.js';

const MAX_DEPTH = 500;
/** A registered symbol, so that the ESM and CommonJS copies of this package know each other's values. */
const RAW: unique symbol = Symbol.for('outdeck.rawJson');
const LONE_SURROGATE = /\p{Surrogate}/u;

export interface RawJson {
  readonly [RAW]: string;
}

/** What a value of type `Sent` is once it has travelled as JSON. */
export type Received<Sent> = unknown extends Sent
  ? unknown
  : Sent extends RawJson
    ? unknown
    : Sent extends bigint
      ? string
      : Sent extends { toJSON(): infer Json }
        ? Json
        : Sent extends object
          ? { [Key in keyof Sent]: Received<Sent[Key]> }
          : Sent;

/** JSON text that is sent exactly as written, as a whole payload or as a part of one. */
export function rawJson(text: string): RawJson {
  try {
    if (typeof text !== 'string') throw new Error('it is not a string');
    if (LONE_SURROGATE.test(text)) throw new Error('it holds half a surrogate pair, which must be escaped');
    JSON.parse(text);
  } catch (cause) {
    throw new OutdeckSdkError('BAD_PAYLOAD', `rawJson needs valid JSON text: ${(cause as Error).message}.`, { cause });
  }
  return { [RAW]: text };
}

/** Like JSON.stringify, but it refuses every value that JSON would drop or change. */
export function serialize(payload: unknown): string {
  const path: (string | number)[] = [];
  const parents: object[] = [];

  function refuse(problem: string): never {
    const steps = path.slice(0, 20).map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`));
    throw new OutdeckSdkError('BAD_PAYLOAD', `payload${steps.join('')} ${problem}`);
  }

  function child(step: string | number, value: unknown): string {
    path.push(step);
    const text = write(value);
    path.pop();
    return text;
  }

  function writeObject(value: object): string {
    if (Array.isArray(value)) return `[${Array.from(value, (item, index) => child(index, item)).join(',')}]`;
    if (RAW in value) return (value as RawJson)[RAW];
    if (ArrayBuffer.isView(value)) refuse('is binary data. Encode it, for example as base64.');
    if ('toJSON' in value && typeof value.toJSON === 'function') {
      const json: unknown = value.toJSON();
      if (json === null && value instanceof Date) refuse('is an invalid Date.');
      return write(json);
    }
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    if (kind === 'Promise') refuse('is a Promise. Await it first.');
    if (kind !== 'Object') refuse(`is of type ${kind}, which JSON cannot hold. Make it an array or a plain object.`);
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${child(name, field)}`).join(',')}}`;
  }

  function write(value: unknown): string {
    switch (typeof value) {
      case 'string':
      case 'boolean':
        return JSON.stringify(value);
      case 'number':
        if (!Number.isFinite(value)) refuse(`is ${value}, which JSON cannot hold. Send null or a string.`);
        return Object.is(value, -0) ? '-0' : String(value);
      // As a number, the consumer's JSON.parse would round it.
      case 'bigint':
        return `"${value}"`;
      case 'undefined':
        return refuse('is undefined, which JSON cannot hold. Send null.');
      case 'object': {
        if (value === null) return 'null';
        if (parents.includes(value)) refuse('refers back to an object that contains it. Send an id in its place.');
        if (parents.push(value) > MAX_DEPTH) refuse(`is nested more than ${MAX_DEPTH} levels deep.`);
        const text = writeObject(value);
        parents.pop();
        return text;
      }
      default:
        return refuse(`is a ${typeof value}, which JSON cannot hold. Leave it out.`);
    }
  }

  return write(payload);
}
