export const queueControls = {};
