import { cutOver, observeTable } from './attach';
import { detach } from './detach';
import { listAttached, listCandidates } from './list';
import { previewAttachment } from './preview';

export const attachments = {
  list: listAttached,
  tables: listCandidates,
  preview: previewAttachment,
  observe: observeTable,
  cutOver,
  detach,
};
