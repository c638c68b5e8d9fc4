// Statements run on the server, over a temporary table that COPY fills. So a batch is still one round trip, and its LOBs
// still stream.
import { namesOf } from '../../schema/names';
import type { Change, KeyedAction, StatementGroup, StoredColumn } from '../contract';
import { quoteName, quoteTable, quoteText } from '../sql-text';
import { ENCODINGS } from './binary-values';
import type { Connection } from './connection';

const STAGING = 'lobport_rows';

/**
 * Whether rows with different keys cannot affect each other in a table that has no trigger: it is a plain one, every
 * unique index holds the whole key, and keys that are equal in it have equal bytes.
 */
const KEYS_ARE_INDEPENDENT = `
  SELECT relkind = 'r' AND NOT (relhassubclass OR relhasrules OR relrowsecurity) AND key.deterministic AND NOT EXISTS (
    SELECT FROM pg_index WHERE indrelid = c.oid
      AND (indisexclusion OR indisunique AND NOT key.numbers <@ (indkey::int2[])[0:indnkeyatts - 1]))
  FROM pg_class c, LATERAL (
    SELECT array_agg(attnum) AS numbers, bool_and(collisdeterministic IS NOT FALSE) AS deterministic
    FROM pg_attribute LEFT JOIN pg_collation ON pg_collation.oid = attcollation
    WHERE attrelid = c.oid AND attname IN (SELECT json_array_elements_text($2))) key
  WHERE c.oid = $1::regclass`;

/** Where COPY sends the rows, and what is run on either side of it. */
export interface Route {
  readonly relation: string;
  readonly names: readonly string[];
  /** Returns the numbers of the rows that touched nothing. */
  readonly sql: (copyTail: string) => string;
}

export async function stagedRoute(
  connection: Connection,
  { columns, groups, keyed }: Change & { kind: 'statements' },
): Promise<Route> {
  const names = columns.map((_, field) => `f${field}`);
  const definitions = columns.map(({ native }, field) => `${names[field]} ${native?.type}`);
  const together = keyed && (await mayRunTogether(connection, keyed, columns)) ? keyed : undefined;
  const body = `
    DECLARE lobport_row record; lobport_touched boolean;
    BEGIN
      ${together ? `RETURN QUERY EXECUTE ${quoteText(forLoneKeys(together, columns))};` : ''}
      FOR lobport_row IN ${together ? rowsWhoseKey('> 1', together) : `SELECT * FROM pg_temp.${STAGING}`} ORDER BY arrival LOOP
        lobport_touched := false;
        ${groups.map(groupCode).join('\n')}
        IF NOT lobport_touched THEN RETURN NEXT lobport_row.arrival; END IF;
      END LOOP;
    END`;
  // The loop's statements are planned once, perhaps while the table is still empty, so the planner is told to use its keys.
  await connection.query(
    `CREATE TEMPORARY TABLE ${STAGING} (arrival serial, ${definitions.join(', ')});
    CREATE FUNCTION pg_temp.lobport_apply() RETURNS SETOF integer LANGUAGE plpgsql AS ${quoteText(body)};
    SET enable_seqscan = off; SET jit = off`,
  );
  const sql = (tail: string): string =>
    `TRUNCATE pg_temp.${STAGING} RESTART IDENTITY; COPY pg_temp.${STAGING} ${tail};
    SELECT pg_temp.lobport_apply() - 1 ORDER BY 1`;
  return { relation: STAGING, names, sql };
}

function groupCode({ statements, alternatives, when }: StatementGroup): string {
  const code = statements.reduceRight((rest, statement) => {
    const sql = statement.map((part) => (typeof part === 'number' ? `lobport_row.f${part}` : part)).join('');
    const record = `${sql}; IF FOUND THEN lobport_touched := true;`;
    return alternatives && rest ? `${record} ELSE ${rest} END IF;` : `${record} END IF; ${rest}`;
  }, '');
  return when === undefined ? code : `IF lobport_row.f${when} IS NOT NULL THEN ${code} END IF;`;
}

/** True where one statement for all the rows with different keys does what one for each would. */
async function mayRunTogether(
  connection: Connection,
  { table, key }: KeyedAction,
  columns: readonly StoredColumn[],
): Promise<boolean> {
  const keyColumns = key.map((field) => columns[field]);
  const numbersRows = table.columns.some(({ name, counts }) => counts && !namesOf(columns).includes(name));
  // Another type may have an equality and no order.
  const canBeSorted = keyColumns.every(({ storedAs }) => Object.hasOwn(ENCODINGS, storedAs));
  if (table.orderMatters || numbersRows || !canBeSorted) return false;
  const parameters = [quoteTable(table.name), JSON.stringify(namesOf(keyColumns))];
  return (await connection.query(KEYS_ARE_INDEPENDENT, parameters)).rows[0][0] === 't';
}

/** The staged rows, by how often their key occurs among them. */
function rowsWhoseKey(occurs: '< 2' | '> 1', { key }: KeyedAction): string {
  const count = `count(*) OVER (PARTITION BY ${key.map((field) => `f${field}`).join(', ')})`;
  return `SELECT * FROM (SELECT *, ${count} AS occurrences FROM pg_temp.${STAGING}) counted WHERE occurrences ${occurs}`;
}

/** Does the action for the rows whose key occurs once, in less than half the time that the loop takes. */
function forLoneKeys(keyed: KeyedAction, columns: readonly StoredColumn[]): string {
  const { action, key, assigned } = keyed;
  const table = quoteTable(keyed.table.name);
  const equality = (field: number): string => `${quoteName(columns[field].name)} = lone.f${field}`;
  const change =
    action === 'delete'
      ? `DELETE FROM ${table} target USING lone`
      : `UPDATE ${table} target SET ${assigned.map(equality).join(', ')} FROM lone`;
  const inserted = `, inserted AS (
    INSERT INTO ${table} (${namesOf(columns).map(quoteName).join(', ')}) OVERRIDING SYSTEM VALUE
    SELECT ${columns.map((_, field) => `f${field}`).join(', ')} FROM missing ORDER BY arrival)`;
  // A FULL JOIN is never planned as a nested loop, which would be quadratic here.
  return `
    WITH lone AS (${rowsWhoseKey('< 2', keyed)}),
    touched AS (${change} WHERE ${key.map((field) => `target.${equality(field)}`).join(' AND ')} RETURNING lone.arrival),
    missing AS (SELECT lone.* FROM lone FULL JOIN touched ON touched.arrival = lone.arrival WHERE touched.arrival IS NULL)
    ${action === 'upsert' ? `${inserted} SELECT 0 WHERE false` : 'SELECT arrival FROM missing'}`;
}
