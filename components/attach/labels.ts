import { type ChoiceName, choiceNames } from '@/lib/domain/attach/choices';
import { flagOf } from '@/lib/domain/input-problems';

export const choiceLabels: Record<ChoiceName, string> = {
  topicColumn: 'Topic',
  topic: 'Or one topic for all',
  payloadColumn: 'Payload',
  payloadFormat: 'Payload holds',
  keyColumn: 'Key',
  tenantColumn: 'Tenant',
  idColumn: 'Id',
  headersColumn: 'Headers',
  createdColumn: 'Created',
  orderColumn: 'Order',
  timeZone: 'Zone of its times',
  sentColumn: 'Sent marker',
  stampColumn: 'Time of sending',
  pendingValue: 'Unsent statuses',
  sentValue: 'Sent status',
  dueColumn: 'Not before',
  skipColumn: 'Leave alone if set',
  from: 'Rows to send',
  queue: 'Queue',
  jobOptions: 'Job options',
  jobNameColumn: 'Job name',
  jobName: 'Or one name for all',
};

export const fromLabels = { now: 'Only new rows', beginning: 'Every row' };

const labelsByFlag = new Map(choiceNames.map((name) => [flagOf(name), `“${choiceLabels[name]}”`]));
const FLAG = new RegExp(
  `(?:\\b([Pp])ass (another )?|(?<= ))(${[...labelsByFlag.keys()].join('|')})(?![\\w-])( with| )?`,
  'g',
);

/** Operations give their advice in flags, for the command line and the API. This words it for the form's fields. */
export function inFormWords(advice: string): string {
  return advice
    .replace('--from now', `--from “${fromLabels.now}”`)
    .replace(FLAG, (_, pass: string | undefined, another: string | undefined, flag: string, value = '') => {
      const label = labelsByFlag.get(flag);
      if (!pass) return `${label}${value}`;
      const words = another
        ? `choose another ${label}${value}`
        : `set ${label}${value.replace(/^( with|(?= ))/, ' to')}`;
      return pass === 'P' ? words.replace(/^./, (letter) => letter.toUpperCase()) : words;
    });
}
