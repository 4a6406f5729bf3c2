import type { Action } from '@/lib/domain/runs';
import type { ActionDefinition } from './action';
import { erase } from './erase';
import { purge, restore } from './purge';
import { redirect } from './redirect';
import { replay } from './replay';
import { retry } from './retry';

export const definitions: Record<Action, ActionDefinition> = { retry, replay, purge, restore, redirect, erase };
