type Way = 'password' | 'link' | 'setup' | 'sso' | 'sign-out';

/** Posts to one of the sign-in endpoints, which answer with cookies. */
export async function knock(way: Way, input: object = {}): Promise<{ url?: string }> {
  const response = await fetch(`/api/auth/${way}`, { method: 'POST', body: JSON.stringify(input) });
  const answer = await response.json().catch(() => ({ message: `The server answered with ${response.status}.` }));
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

export function secretInUrl(): string {
  return window.location.hash.slice(1);
}
