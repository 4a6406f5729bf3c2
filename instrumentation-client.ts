import { config } from 'zod/v4/core';

// Zod tries `new Function` unless told not to, and the content security policy would report each try.
config({ jitless: true });
