import type { Command } from 'commander';

export function registerAccess(_program: Command): void {}
