export { SignInByLink as default } from '@/components/sign-in/by-link';

export const metadata = { title: 'Sign in' };
