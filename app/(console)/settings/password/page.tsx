export { Password as default } from '@/components/shell/password';

export const metadata = { title: 'Password' };
