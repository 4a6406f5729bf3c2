// Only BullMQ's CommonJS build loads file by file, and only its ESM build has types.
declare module 'bullmq/dist/cjs/scripts/removeJob-2.js' {
  export * from 'bullmq/dist/esm/scripts/removeJob-2.js';
}
