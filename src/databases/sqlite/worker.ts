// The thread that holds the sessions that write.
import { parentPort } from 'node:worker_threads';
import { SqliteFile } from './file';
import { packFailure, transferred, type Calls, type Reply, type Request } from './messages';
import { SqliteSession } from './session';
import type { RowWriter } from './sink';

const sessions = new Map<number, Calls>();

function callsOf(number: number): Calls {
  const controller = new AbortController();
  const sinks: RowWriter[] = [];
  let session: SqliteSession | undefined;
  const opened = (): SqliteSession => session as SqliteSession;
  return {
    open: async (path, run) => void (session = new SqliteSession(SqliteFile.share(path, run), controller.signal)),
    query: (sql, parameters) => opened().query(sql, parameters),
    execute: (sql, parameters) => opened().execute(sql, parameters),
    begin: () => opened().begin(),
    commit: () => opened().commit(),
    abort: async () => controller.abort(),
    rollback: () => opened().rollback(),
    lock: (name) => opened().lock(name),
    tableFacts: async (table) => opened().tableFacts(table),
    listTables: () => opened().listTables(),
    openSink: async (plan) => sinks.push(opened().rowWriter(plan)) - 1,
    write: async (sink, rows, tolerated) => sinks[sink](rows, tolerated),
    async close() {
      sessions.delete(number);
      await session?.close();
    },
  };
}

async function answer({ id, session, call, given }: Request): Promise<Reply> {
  if (call === 'open') sessions.set(session, callsOf(session));
  try {
    const calls = sessions.get(session) as Calls;
    return { id, value: await (calls[call] as (...given: readonly unknown[]) => unknown)(...given) };
  } catch (error) {
    return { id, failure: packFailure(error) };
  }
}

parentPort?.on('message', (request: Request) => {
  // Memory goes back with the reply. Each thread lets tens of megabytes of garbage gather, so only one should have any.
  void answer(request).then((reply) => parentPort?.postMessage(reply, transferred(request)));
});
