export { Setup as default } from '@/components/sign-in/by-link';

export const metadata = { title: 'Set up' };
