import type { StepContext } from '../../engine/contracts';
import { finding } from '../../errors';
import { namesOf } from '../../schema/names';
import type { Table } from '../contract';
import { quoteName, quoteTable } from '../sql-text';
import type { Connection } from './connection';

/** Moves the sequence of each column that was given its values past them, so that the next INSERT does not collide. */
export async function advanceSequences(
  connection: Connection,
  table: Table,
  written: readonly string[],
  context: StepContext,
): Promise<void> {
  const quoted = quoteTable(table.name);
  for (const name of namesOf(table.columns.filter(({ counts }) => counts)).filter((column) =>
    written.includes(column),
  )) {
    const { rows } = await connection.query(
      `SELECT seqrelid::regclass, seqincrement > 0, has_sequence_privilege(seqrelid, 'UPDATE') AND has_sequence_privilege(seqrelid, 'SELECT')
       FROM pg_sequence WHERE seqrelid = pg_get_serial_sequence($1, $2)::regclass`,
      [quoted, name],
    );
    if (rows.length === 0) continue;
    const [sequence, ascends, allowed] = rows[0];
    if (allowed !== 't') {
      const message = `The sequence ${sequence} was not advanced past the values loaded into "${name}", for lack of privilege.`;
      context.notify(
        finding('note', { code: 'SEQUENCE_NOT_ADVANCED', message, remedy: 'Have its owner call setval on it.' }),
      );
      continue;
    }
    const [extreme, reaches] = ascends === 't' ? ['max', '>='] : ['min', '<='];
    await connection.query(
      `SELECT setval($1, furthest::bigint) FROM (SELECT ${extreme}(${quoteName(name)}) AS furthest FROM ${quoted}) AS loaded
       WHERE furthest ${reaches} (SELECT last_value FROM ${sequence})`,
      [sequence],
    );
  }
}
