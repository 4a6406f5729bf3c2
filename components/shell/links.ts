export * from '@/lib/domain/links';
