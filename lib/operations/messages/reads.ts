export const messageReads = {};
