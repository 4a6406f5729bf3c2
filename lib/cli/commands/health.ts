import type { Command } from 'commander';
import { exitCodes } from '../failure';
import { doctorText, queuesText, statusText, workersText } from '../health-text';
import { mapText } from '../map-text';
import { operate } from '../operate';
import { type CommonOptions, outboxCommand } from '../options';
import { report } from '../output';

const loadHealth = () => import('@/lib/operations/health').then(({ health }) => health);

export function registerHealth(program: Command): void {
  outboxCommand(program, 'status')
    .description('show counts, lag and what is wrong')
    .addHelpText(
      'after',
      `\nExits with 0 whatever it finds, and with ${exitCodes.unavailable} if it cannot read the outbox.`,
    )
    .action(async (options: CommonOptions) => {
      const status = await operate(options, loadHealth(), (health, outbox) => health.status({ outbox }));
      report(options, status, statusText);
      if (status.readable) return;
      console.error(`error: ${status.findings[0]?.evidence[0]}`);
      process.exitCode = exitCodes.unavailable;
    });

  outboxCommand(program, 'doctor')
    .description('check the set-up and say how to fix it')
    .addHelpText('after', `\nExits with ${exitCodes.unhealthy} if there is a finding or a check fails.`)
    .action(async (options: CommonOptions) => {
      const result = await operate(options, loadHealth(), (health, outbox) => health.doctor({ outbox }));
      report(options, result, doctorText);
      if (!result.healthy) process.exitCode = exitCodes.unhealthy;
    });

  outboxCommand(program, 'queues')
    .description("list queues, with the outbox's lag beside BullMQ's counts and consumers")
    .action(async (options: CommonOptions) => {
      const loading = import('@/lib/operations/queues').then(({ queues }) => queues);
      report(options, await operate(options, loading, (queues, outbox) => queues.list({ outbox })), queuesText);
    });

  outboxCommand(program, 'map')
    .description('list where each topic goes, with its rate, its consumers and what is wrong there')
    .action(async (options: CommonOptions) => {
      report(options, await operate(options, loadHealth(), (health, outbox) => health.map({ outbox })), mapText);
    });

  outboxCommand(program, 'workers')
    .description('list workers, and the times that Redis lost jobs')
    .action(async (options: CommonOptions) => {
      report(
        options,
        await operate(options, loadHealth(), (health, outbox) => health.workers({ outbox })),
        workersText,
      );
    });
}
