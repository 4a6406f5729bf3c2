/** In rising order: each role may do all that the ones before it may. */
export const roles = ['viewer', 'operator', 'admin'] as const;
export type Role = (typeof roles)[number];

export interface Actor {
  kind: 'person' | 'token' | 'cli' | 'system';
  name: string;
  role: Role;
}

export function hasRole(actor: Pick<Actor, 'role'>, needed: Role): boolean {
  return roles.indexOf(actor.role) >= roles.indexOf(needed);
}
