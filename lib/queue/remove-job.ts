import { removeJob } from 'bullmq/dist/cjs/scripts/removeJob-2.js';

/** Lua that defines `removeJob(prefix, id)` as BullMQ's own script, for use inside a larger one. */
export const defineRemoveJob = `
local function bullmqRemoveJob(KEYS, ARGV)
${removeJob.content}
end
local function removeJob(prefix, id)
  bullmqRemoveJob({ prefix .. id, prefix .. 'repeat' }, { id, '0', prefix })
end`;
