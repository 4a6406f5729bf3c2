import type { Command } from 'commander';

export function registerHealth(_program: Command): void {}
