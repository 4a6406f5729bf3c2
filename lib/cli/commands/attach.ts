import type { Command } from 'commander';

export function registerAttach(_program: Command): void {}
