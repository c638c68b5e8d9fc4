// A copy carries the large objects that `oid` columns name. This file finds the others, so that the report can say so.
import type { StepContext } from '../../../engine/contracts';
import { finding, grouped, type Finding } from '../../../errors';
import { quoteName, quoteText } from '../../sql-text';
import type { Address } from '../address';
import { Connection } from '../connection';
import { referrers } from './unlinking';

/** Hibernate keeps the number of a `@Lob String` in a text column, and some programs keep theirs in a bigint. */
const OTHER_COLUMNS = `
  SELECT c.oid::regclass, attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind = 'r' AND attnum > 0 AND NOT attisdropped AND atttypid = ANY ('{text, varchar, int8}'::regtype[])
    AND nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, attnum, 'SELECT')`;
const ROWS_SAMPLED = 20;

export async function findUnnamedObjects(address: Address, context: StepContext): Promise<Finding[]> {
  const connection = await Connection.open(address, context.signal);
  try {
    const rowsOf = async (sql: string): Promise<string[][]> => (await connection.query(sql)).rows as string[][];
    if ((await rowsOf('SELECT FROM pg_largeobject_metadata LIMIT 1')).length === 0) return [];
    const named = (await referrers(connection)).filter(({ isVisible }) => isVisible).map(({ numbers }) => numbers);
    const [[count]] = await rowsOf(
      `SELECT count(*) FROM (${['SELECT oid FROM pg_largeobject_metadata', ...named].join(' EXCEPT ')}) unnamed`,
    );
    if (count === '0') return [];
    const suspects: string[] = [];
    for (const [table, column] of await rowsOf(OTHER_COLUMNS)) {
      const sample = `SELECT left(${quoteName(column)}::text, 11) AS value FROM ONLY ${table} WHERE ${quoteName(column)} IS NOT NULL LIMIT ${ROWS_SAMPLED}`;
      const [[namesAll]] = await rowsOf(`SELECT bool_and(EXISTS (SELECT FROM pg_largeobject_metadata
        WHERE oid = CASE WHEN value ~ ${quoteText('^[0-9]{1,10}$')} THEN least(value::bigint, 4294967295)::oid END)) FROM (${sample}) sample`);
      if (namesAll === 't') suspects.push(`${table}.${quoteName(column)}`);
    }
    const left = `Large objects that no oid column names are not copied: ${grouped(Number(count))}.`;
    const [message, remedy] =
      suspects.length > 0
        ? [
            `${left} The numbers in ${suspects.join(', ')} seem to name them.`,
            'Copy each such table with a --query that casts the column to oid.',
          ]
        : [left, 'If they are needed, pg_dump carries them with their numbers.'];
    return [finding(suspects.length > 0 ? 'warning' : 'note', { code: 'LARGE_OBJECTS_LEFT', message, remedy })];
  } finally {
    await connection.close();
  }
}
