export { Password as default } from '@/components/access/password';

export const metadata = { title: 'Password' };
