import type { Command } from 'commander';

export function registerRoutes(_program: Command): void {}
