import { download } from './download';
import { exportMessages } from './export';
import { get } from './get';
import { list } from './list';
import { suggest } from './suggest';
import { count, facets, groups } from './summaries';

export const messageReads = { list, count, facets, groups, suggest, export: exportMessages, get, download };
