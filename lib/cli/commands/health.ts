import type { Command } from 'commander';
import { exitCodes } from '../failure';
import { doctorText, queuesText, statusText, workersText } from '../health-text';
import { report } from '../output';
import { type CommonOptions, outboxCommand, withSession } from '../session';

export function registerHealth(program: Command): void {
  outboxCommand(program, 'status')
    .description('show counts, lag and what is wrong')
    .addHelpText(
      'after',
      `\nExits with 0 whatever it finds, and with ${exitCodes.unavailable} if it cannot read the outbox.`,
    )
    .action((options: CommonOptions) =>
      withSession(options, async ({ outbox, as }) => {
        const [{ call }, { status }] = await Promise.all([
          import('@orpc/server'),
          import('@/lib/operations/health/status'),
        ]);
        const result = await call(status, { outbox }, as);
        report(options, result, statusText);
        if (result.readable) return;
        console.error(`error: ${result.findings[0]?.evidence[0]}`);
        process.exitCode = exitCodes.unavailable;
      }),
    );

  outboxCommand(program, 'doctor')
    .description('check the set-up and say how to mend it')
    .addHelpText('after', `\nExits with ${exitCodes.unhealthy} if there is a finding or a check fails.`)
    .action((options: CommonOptions) =>
      withSession(options, async ({ outbox, as }) => {
        const [{ call }, { doctor }] = await Promise.all([
          import('@orpc/server'),
          import('@/lib/operations/health/doctor'),
        ]);
        const result = await call(doctor, { outbox }, as);
        report(options, result, doctorText);
        if (!result.healthy) process.exitCode = exitCodes.unhealthy;
      }),
    );

  outboxCommand(program, 'queues')
    .description("list queues, with the outbox's lag beside BullMQ's counts and consumers")
    .action((options: CommonOptions) =>
      withSession(options, async ({ outbox, as }) => {
        const [{ call }, { list }] = await Promise.all([import('@orpc/server'), import('@/lib/operations/queues')]);
        report(options, await call(list, { outbox }, as), queuesText);
      }),
    );

  outboxCommand(program, 'workers')
    .description('list workers, and the times that Redis lost jobs')
    .action((options: CommonOptions) =>
      withSession(options, async ({ outbox, as }) => {
        const [{ call }, { workers }] = await Promise.all([import('@orpc/server'), import('@/lib/operations/health')]);
        report(options, await call(workers, { outbox }, as), workersText);
      }),
    );
}
