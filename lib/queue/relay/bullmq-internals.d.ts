// BullMQ's entry point takes a quarter of a second to load, and the relay needs three small files of it.
// Only its CommonJS build loads file by file, and only its ESM build has types.

declare module 'bullmq/dist/cjs/classes/queue-keys.js' {
  export * from 'bullmq/dist/esm/classes/queue-keys.js';
}
declare module 'bullmq/dist/cjs/scripts/addStandardJob-9.js' {
  export * from 'bullmq/dist/esm/scripts/addStandardJob-9.js';
}
declare module 'bullmq/dist/cjs/scripts/addPrioritizedJob-9.js' {
  export * from 'bullmq/dist/esm/scripts/addPrioritizedJob-9.js';
}
declare module 'bullmq/dist/cjs/scripts/removeJob-2.js' {
  export * from 'bullmq/dist/esm/scripts/removeJob-2.js';
}
