import type { ChoiceName } from './choices';
import type { ColumnKind } from './table';

export interface Convention {
  /** Completes "Which column …?" */
  purpose: string;
  /** The kinds of column that can serve. Left out, any can. */
  kinds?: ColumnKind[];
  /** Folded names. A later list counts only where no column has a name from an earlier one. */
  names: string[][];
}

const words = (list: string): string[] => list.split(' ');

export const sentWords = words('sent processed published dispatched delivered relayed done completed handled success');
export const pendingWords = words('pending new created queued unsent unprocessed unpublished ready waiting todo');

const timesOf = (verbs: string[]): string[] =>
  verbs.flatMap((verb) => [verb, `${verb}at`, `${verb}on`, `${verb}date`, `${verb}time`, `${verb}onutc`]);
const flagsOf = (verbs: string[]): string[] => verbs.flatMap((verb) => [`is${verb}`, `was${verb}`]);

/** What hand-written outbox tables, Debezium and pg-transactional-outbox call their columns. */
export const conventions = {
  idColumn: {
    purpose: 'identifies a row',
    kinds: ['integer', 'uuid', 'text'],
    names: [['id'], words('eventid messageid uuid')],
  },
  topicColumn: {
    purpose: 'holds the topic',
    kinds: ['text', 'enum'],
    names: [
      words('topic destination channel subject queue queuename routingkey aggregatetype'),
      words('type eventtype messagetype eventname event name kind'),
    ],
  },
  payloadColumn: {
    purpose: "holds the job's data",
    kinds: ['json', 'text'],
    names: [words('payload message body data content eventdata eventpayload'), ['event']],
  },
  keyColumn: {
    purpose: 'holds the key whose rows must stay in order',
    names: [words('key messagekey eventkey partitionkey orderingkey aggregateid entityid streamid')],
  },
  tenantColumn: {
    purpose: 'holds the tenant',
    names: [words('tenant tenantid shopid storeid organizationid organisationid orgid workspaceid accountid')],
  },
  headersColumn: { purpose: 'holds the headers', kinds: ['json', 'text'], names: [['headers'], ['metadata']] },
  createdColumn: {
    purpose: 'says when a row was written',
    kinds: ['time'],
    names: [timesOf(words('created inserted')), [...timesOf(['occurred']), 'timestamp']],
  },
  orderColumn: {
    purpose: 'gives the order of sending',
    kinds: ['integer', 'time', 'uuid', 'text', 'other'],
    names: [],
  },
  dueColumn: {
    purpose: 'holds the time before which a row is not sent',
    kinds: ['time'],
    names: [words('availableat scheduledat scheduledfor sendat sendafter runat deliverat notbefore')],
  },
  sentColumn: {
    purpose: 'records that a row is sent',
    kinds: ['time', 'boolean', 'enum', 'text', 'integer'],
    names: [[...timesOf(sentWords), ...flagsOf(sentWords), 'status', 'state']],
  },
  stampColumn: { purpose: 'is set to the time of sending', kinds: ['time'], names: [timesOf(sentWords)] },
  skipColumn: { purpose: 'marks rows to leave alone', kinds: ['time'], names: [['abandonedat']] },
  jobNameColumn: { purpose: 'holds the job name', kinds: ['text', 'enum'], names: [['jobname']] },
} satisfies Partial<Record<ChoiceName, Convention>>;

export type ColumnChoice = keyof typeof conventions;

/** Beside an aggregate's type, which picks the queue, these name what happened to it. */
export const eventTypeNames = words('type messagetype eventtype');
