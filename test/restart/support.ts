import { DataConnector, Inserter, defineProducer, defineSchema, from, type InserterOptions, type Row } from '../../src';
import type { TestDatabase } from '../support/databases';

export const schema = defineSchema('id INTEGER, note VARCHAR(100)');

export const ids = (count: number, first = 1) => Array.from({ length: count }, (_, index) => first + index);

/** Lines of CSV, with some replaced, or removed by an empty text. */
export const csv = (count: number, edits: Record<number, string> = {}) =>
  ids(count)
    .map((id) => edits[id] ?? `${id},row ${id}`)
    .filter(Boolean)
    .map((line) => `${line}\n`)
    .join('');

export const file = (fileName: string) => DataConnector.producer({ schema, fileName });

export const into = (db: TestDatabase, options: Partial<InserterOptions> = {}) =>
  Inserter({ database: db.url, table: 't', create: true, batchRows: 10, commitRows: 20, ...options });

export const load = (fileName: string, db: TestDatabase, options?: Partial<InserterOptions>) =>
  from(file(fileName)).to(into(db, options));

export const idsIn = async (db: TestDatabase, table = 't') =>
  (await db.rows(`SELECT id FROM ${table} ORDER BY id`)).map(Number);

export const codes = ({ findings }: { findings: readonly { code: string }[] }) => findings.map(({ code }) => code);

export const statuses = ({ steps }: { steps: readonly { status: string }[] }) => steps.map(({ status }) => status);

/** Stops a run after its last commit, before it removes its marks. */
export const killedAtTheReport = { onReport: () => Promise.reject(new Error('killed')) };

/** A source of numbered rows, that runs `before` ahead of each. */
export const counting = (count: number, before: (id: number) => unknown) =>
  defineProducer<Row>({
    name: 'counting',
    schema,
    repeatable: true,
    async *rows() {
      for (const id of ids(count)) {
        await before(id);
        yield { id, note: `row ${id}` };
      }
    },
  });

/** A step of a run waits at `pass` until the test calls `open`. */
export function gate() {
  let arrive: () => void;
  let open: () => void;
  const reached = new Promise<void>((resolve) => (arrive = resolve));
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { reached, open: () => open(), pass: () => (arrive(), opened) };
}
