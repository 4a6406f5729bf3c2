import type { ExportFormat } from '@/lib/domain/messages';

const messagesUrl = (outbox: string): string => `/api/v1/outboxes/${encodeURIComponent(outbox)}/messages`;

export function exportUrl(outbox: string, q: string, format: ExportFormat): string {
  return `${messagesUrl(outbox)}/export?${new URLSearchParams({ q, format })}`;
}

export function payloadUrl(outbox: string, id: string): string {
  return `${messagesUrl(outbox)}/${id}/payload`;
}
