import { z } from 'zod';

export const logSettings = z.object({
  OUTDECK_LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['debug', 'info', 'warn', 'error', 'silent']))
    .default('info')
    .describe('How much is logged: debug, info, warn, error or silent.'),
});
