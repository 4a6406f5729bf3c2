import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { Link } from '../../support/link';

/** A relay process behind links of its own. Like a supervisor, it starts the process again whenever it ends. */
export class RelayProcess {
  /** What the process printed each time it ended without being killed. */
  crashes = [];
  private stopped = false;

  static async start(args, { databaseUrl, redisUrl, log }) {
    const [postgres, redis] = await Promise.all([Link.to(databaseUrl), Link.to(redisUrl)]);
    const relay = Object.assign(new RelayProcess(), { args, postgres, redis, log });
    relay.spawn();
    return relay;
  }

  async kill() {
    const ended = once(this.child, 'exit');
    this.child.kill('SIGKILL');
    await ended;
  }

  /** Gives the function that lets it run again. */
  freeze() {
    const { child } = this;
    child.kill('SIGSTOP');
    return () => child.kill('SIGCONT');
  }

  async stop() {
    this.stopped = true;
    await this.kill();
    this.postgres.close();
    this.redis.close();
  }

  private spawn() {
    const env = { DATABASE_URL: this.postgres.url, REDIS_URL: this.redis.url };
    this.child = spawn(process.execPath, this.args, { env, cwd: tmpdir(), stdio: ['ignore', 'pipe', 'pipe'] });
    let output = '';
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream.on('data', (chunk) => {
        output = (output + chunk).slice(-2_000);
        this.log(String(chunk).trimEnd());
      });
    }
    this.child.once('exit', (_code, signal) => {
      if (signal !== 'SIGKILL') this.crashes.push(output);
      if (!this.stopped) this.spawn();
    });
  }
}
