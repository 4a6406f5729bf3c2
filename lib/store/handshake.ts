import type { EventEmitter } from 'node:events';
import { Socket } from 'node:net';

// pg lacks two parts of libpq's handshake: sslmode=prefer, and the refusals of channel_binding=require. Both are added
// here, by filtering the events of pg's connection object until the server is ready for queries.

/** The parts of pg's Connection class that are used here. Its published types leave them out. */
interface PgConnection extends EventEmitter {
  stream: Socket;
  ssl: unknown;
  connect(port: number, host: string): void;
  requestSsl(): void;
}

type ServerMessage = Error & { code?: string; mechanisms?: string[] };

/** Shows `admit` each event of the handshake before pg sees it. An event that it does not admit is dropped. */
function filterHandshake(connection: PgConnection, admit: (event: string, message: ServerMessage) => boolean): void {
  const emit = connection.emit;
  connection.emit = (event: string, ...details: unknown[]) => {
    if (!admit(event, details[0] as ServerMessage)) return true;
    if (event === 'readyForQuery') connection.emit = emit;
    return emit.call(connection, event, ...details);
  };
}

/**
 * Lets the server in only through SCRAM with channel binding. That reveals no password, and proves that the other end
 * of this very TLS session knows it. Left alone, pg would answer a request for the password in clear text.
 */
function requireChannelBinding(connection: PgConnection): void {
  let hasProof = false;
  let hasFailed = false;
  filterHandshake(connection, (event, message) => {
    if (hasFailed) return event === 'end';
    // pg checks the proof as it handles this event, and emits an error if it is wrong.
    if (event === 'authenticationSASLFinal') hasProof = true;
    if (event === 'error') {
      hasFailed = true;
      connection.stream.destroy();
    }
    const isUnproven =
      event === 'authenticationCleartextPassword' ||
      event === 'authenticationMD5Password' ||
      (event === 'authenticationSASL' && !message.mechanisms?.includes('SCRAM-SHA-256-PLUS')) ||
      (event === 'readyForQuery' && !hasProof);
    if (isUnproven)
      connection.emit(
        'error',
        new Error('the server did not prove itself with SCRAM, as channel_binding=require demands'),
      );
    return !isUnproven;
  });
}

const NOT_AUTHORIZED = '28000';

/** Connects again in plain text if the server has no TLS, or if its pg_hba.conf refuses this client over TLS. */
function fallBackToPlainText(connection: PgConnection): void {
  const connect = connection.connect.bind(connection);
  connection.connect = (port, host) => {
    let stage: 'connecting' | 'trying TLS' | 'decided' = 'connecting';
    let refusalOverTls = '';
    const socket = connection.stream;
    filterHandshake(connection, (event, message) => {
      if (event === 'connect' && stage === 'connecting') stage = 'trying TLS';
      if (event.startsWith('authentication') && event !== 'authenticationOk') stage = 'decided';
      const isRefusal = event === 'errorMessage' && message.code === NOT_AUTHORIZED;
      if (isRefusal) message.message += refusalOverTls;
      // A socket that is already destroyed has met the connect timeout or a dead server, not a server without TLS.
      const lacksTls = event === 'error' && (!socket.destroyed || message.code?.startsWith('ERR_SSL'));
      if (stage !== 'trying TLS' || !(isRefusal || lacksTls)) return true;

      stage = 'decided';
      if (isRefusal) refusalOverTls = ` (and over TLS: ${message.message})`;
      for (const old of new Set([socket, connection.stream]))
        old
          .removeAllListeners('close')
          .removeAllListeners('error')
          .on('error', () => {})
          .destroy();
      // pg's client still asks for TLS, and sends its start-up message on "sslconnect".
      Object.assign(connection, { stream: new Socket(), ssl: false, requestSsl: () => connection.emit('sslconnect') });
      connect(port, host);
      return false;
    });
    connect(port, host);
  };
}

/**
 * A value for pg's `stream` option, which pg calls as a method of each new connection. That makes it the one hook
 * that also reaches the clients which other libraries build from our settings.
 */
export function socketWith(
  rules: { mayFallBack: boolean; needsBinding: boolean },
  onSocket?: (socket: Socket) => void,
): () => Socket {
  return function (this: PgConnection) {
    if (rules.needsBinding) requireChannelBinding(this);
    if (rules.mayFallBack) fallBackToPlainText(this);
    const socket = new Socket();
    onSocket?.(socket);
    return socket;
  };
}
