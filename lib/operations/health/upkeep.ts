export { foldRollups, recordPresence } from '@/lib/store/health/history';
