type Carrier = Record<string, string>;

interface Telemetry {
  context?: { active(): unknown };
  propagation?: {
    inject(context: unknown, carrier: Carrier, setter: { set(to: Carrier, key: string, value: string): void }): void;
  };
}

/** Where every 1.x copy of @opentelemetry/api finds what the application registered. Reading it needs no import. */
const TELEMETRY = Symbol.for('opentelemetry.js.api.1');

const traceOnly = {
  set(carrier: Carrier, key: string, value: string): void {
    if (key === 'traceparent' || key === 'tracestate') carrier[key] = value;
  },
};

/** The active trace as W3C headers. Empty when there is none. */
export function traceHeaders(): Carrier {
  const telemetry = (globalThis as { [TELEMETRY]?: Telemetry })[TELEMETRY];
  const headers: Carrier = {};
  if (telemetry?.context) telemetry.propagation?.inject(telemetry.context.active(), headers, traceOnly);
  return headers;
}
