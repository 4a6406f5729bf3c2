export { Setup as default } from '@/components/sign-in/setup';

export const metadata = { title: 'Set up' };
