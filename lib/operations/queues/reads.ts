export const queueReads = {};
