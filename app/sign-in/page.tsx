import { SignIn } from '@/components/sign-in/sign-in';
import { localPath } from '@/lib/domain/access';
import { webRuntime } from '@/lib/runtime/web';

export const metadata = { title: 'Sign in' };

export default async function SignInPage({ searchParams }: { searchParams: Promise<Record<string, unknown>> }) {
  const { next, error } = await searchParams;
  const sso = Boolean(webRuntime().settings.OUTDECK_OIDC_ISSUER);
  return <SignIn next={localPath(next)} sso={sso} refusal={error?.toString()} />;
}
