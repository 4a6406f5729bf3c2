import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** One direction of a connection. While held it keeps what it is given, the end of the stream included. */
class Pipe {
  held = undefined;

  constructor(private readonly destination) {}

  hold() {
    this.held ??= [];
  }

  /** `null` ends the stream. */
  send(chunk) {
    if (this.held) this.held.push(chunk);
    else if (chunk === null) this.destination.end();
    else if (this.destination.writable) this.destination.write(chunk);
  }

  release() {
    const chunks = this.held ?? [];
    this.held = undefined;
    for (const chunk of chunks) this.send(chunk);
  }
}

/** A client's connection through a link. */
class Passage {
  constructor(link, client, server) {
    Object.assign(this, { link, client, server, requests: new Pipe(server), replies: new Pipe(client) });
  }

  /** Delivers whatever was held back, however late. */
  release() {
    this.requests.release();
    this.replies.release();
  }

  /** Hangs up on the client. Held requests can still be released to the server. */
  abandon() {
    this.client.destroy();
  }

  /** Hangs up on both sides, and drops whatever was held back. */
  cut() {
    this.client.destroy();
    this.server.destroy();
  }
}

/** A TCP proxy on loopback in front of a test's own server, which can drop, hold and delay traffic. */
export class Link {
  passages = new Set();
  private readonly traps = new Set();
  private mode = 'open';

  /** `url` of the result is the given one, pointed at the proxy. */
  static async to(url) {
    const link = new Link();
    link.pointAt(url);
    link.listener = createServer({ noDelay: true }, (client) => link.accept(client)).listen(0, '127.0.0.1');
    await once(link.listener, 'listening');
    link.url = Object.assign(new URL(url), { port: link.listener.address().port }).href;
    return link;
  }

  /** Sends new connections to another server, as a moved DNS name or virtual address does. */
  pointAt(url) {
    this.port = Number(new URL(url).port);
  }

  /**
   * Waits on several links for the next request that contains `text`, and gives its passage.
   * With 'request' the server has not seen it yet. With 'reply' the server has answered and the client has not heard.
   */
  static catch(links, text, stage, signal = undefined) {
    return new Promise((resolve, reject) => {
      const disarm = () => links.map((link) => link.traps.delete(trap));
      const trap = {
        text,
        spring(passage) {
          disarm();
          if (stage === 'request') {
            passage.requests.hold();
            resolve(passage);
          } else {
            passage.replies.hold();
            for (const event of ['data', 'close']) passage.server.once(event, () => resolve(passage));
          }
        },
      };
      for (const link of links) link.traps.add(trap);
      signal?.addEventListener('abort', () => {
        disarm();
        reject(signal.reason);
      });
    });
  }

  catch(text, stage) {
    return Link.catch([this], text, stage);
  }

  /** Drops every connection and refuses new ones, until `restore`. */
  sever() {
    this.mode = 'severed';
    for (const passage of this.passages) passage.cut();
  }

  /** Keeps connections open and lets nothing through, until `restore`. */
  silence() {
    this.mode = 'silent';
    for (const passage of this.passages) for (const pipe of [passage.requests, passage.replies]) pipe.hold();
  }

  restore() {
    this.mode = 'open';
    for (const passage of this.passages) passage.release();
  }

  close() {
    this.sever();
    this.listener.close();
  }

  private accept(client) {
    if (this.mode === 'severed') return client.destroy();
    const server = connect({ host: '127.0.0.1', port: this.port, noDelay: true });
    const passage = new Passage(this, client, server);
    this.passages.add(passage);
    if (this.mode === 'silent') passage.requests.hold();
    client.on('data', (chunk) => {
      [...this.traps].find(({ text }) => chunk.includes(text))?.spring(passage);
      passage.requests.send(chunk);
    });
    server.on('data', (chunk) => passage.replies.send(chunk));
    client.on('error', () => {}).on('close', () => passage.requests.send(null));
    server.on('error', () => {}).on('close', () => passage.replies.send(null));
    for (const socket of [client, server]) {
      socket.on('close', () => client.destroyed && server.destroyed && this.passages.delete(passage));
    }
  }
}
