import type { Producer } from '../../engine/contracts';
import { requireValid } from '../../engine/validate';
import { openDatabase } from '../../operators/options';
import { Selector } from '../../operators/selector';
import { MAX_STRING_BYTES, isBinary, isLob, isSized, type ColumnType, type Schema } from '../../schema/types';

export interface SchemaOrigin {
  readonly database: string;
  readonly table?: string;
  readonly query?: string;
  /** Every column becomes VARCHAR, or VARBYTE if it is binary. */
  readonly delimited?: boolean;
  /** For Export and Load. Off Teradata, text of any length counts as VARCHAR and bytes as VARBYTE, not as LOBs. */
  readonly bulk?: boolean;
  /** Dates have the layout of ANSIDATE in binary files. */
  readonly ansiDates?: boolean;
}

const ANY_TEXT: ColumnType = { kind: 'varchar', size: MAX_STRING_BYTES, unit: 'bytes' };

/** A producer whose schema is that of a table or a query. It is read when the step starts, after any earlier DDL. */
export function withSchemaOf(origin: SchemaOrigin, produce: (schema: Schema) => Producer): Producer {
  const { database, table, query } = origin;
  const model = Selector({ database, table, query });
  const unopened = produce({ columns: [{ name: 'column', type: ANY_TEXT, notNull: false }] });
  return {
    ...unopened,
    schema: undefined,
    findings: [...unopened.findings, ...model.findings],
    async open(context, plan) {
      const reading = await model.open(context);
      await reading.close();
      const losesLobs = origin.bulk === true && !openDatabase(database).dialect.treatsLobsApart;
      // NOT NULL is left to the target, where a row that breaks it counts against the error limit.
      const columns = reading.schema.columns.map(({ name, type }) => ({
        name,
        type: typeFor(type, origin, losesLobs),
        notNull: false,
      }));
      const producer = produce({ columns, inferred: true });
      requireValid(producer.findings);
      return producer.open(context, plan);
    },
  };
}

function typeFor(type: ColumnType, { delimited, ansiDates }: SchemaOrigin, losesLobs: boolean): ColumnType {
  if (isSized(type) && (delimited || (losesLobs && isLob(type)))) {
    // In a delimited file, a value that is too long for the table is the target's to refuse.
    const size = delimited ? Math.max(type.size, MAX_STRING_BYTES) : type.size;
    return { kind: isBinary(type) ? 'varbyte' : 'varchar', size, unit: type.unit };
  }
  if (delimited) return ANY_TEXT;
  return type.kind === 'date' && ansiDates ? { kind: 'date', form: 'ansi' } : type;
}
