import type { Command } from 'commander';

export function registerActions(_program: Command): void {}
