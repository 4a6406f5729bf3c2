import type { RedisClient } from './redis-url';

type Argument = string | number | Buffer;
type Call<Reply> = (keyCount: number, keys: readonly string[], args: readonly Argument[]) => Promise<Reply>;

/** A Lua script as a function. ioredis sends its text once per connection, and its digest after that. */
export function luaScript<Reply>(name: string, lua: string) {
  return (client: RedisClient, keys: readonly string[], args: readonly Argument[]): Promise<Reply> => {
    if (!(name in client)) client.defineCommand(name, { lua });
    return (Reflect.get(client, name) as Call<Reply>).call(client, keys.length, keys, args);
  };
}
