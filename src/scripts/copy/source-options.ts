import type { FORMAT_NAMES } from '../../formats/format';
import type { Schema } from '../../schema/types';

/** What settles spellings that have more than one reading. */
export interface Spellings {
  /** Which comes first in a date such as 01/02/2024. */
  readonly dateOrder?: 'dmy' | 'mdy';
  /** What stands before a number's fraction. The other mark, a space or an apostrophe may then group its digits. */
  readonly decimalMark?: '.' | ',';
  /** The offset, such as `+02:00`, of times that have none and are bound for a zoned column. */
  readonly utcOffset?: string;
}

/** How data files are laid out, on whichever side they are. */
export interface FileOptions extends Spellings {
  /** `delimited`, if not given. */
  readonly format?: (typeof FORMAT_NAMES)[number];
  /** Each record of a binary format starts with bits that mark its NULLs. */
  readonly indicators?: boolean;
  /** Found from the head of a file that is read. A file that is written has commas, or tabs if it is a `.tsv`. */
  readonly delimiter?: string;
  /** Whether the first record of a delimited file names the columns. It does, unless this is false. */
  readonly header?: boolean;
  /** Records above the header. Found from the head of the file, if not given. */
  readonly skipRows?: number;
  /** Removes the spaces around each field that is read. */
  readonly trim?: boolean;
  /** The unquoted field that means NULL. The empty one, if not given. */
  readonly nullText?: string;
  /** UTF-8, if not given. */
  readonly encoding?: string;
  /** The files of a folder are CLOBs, and not BLOBs. */
  readonly text?: boolean;
}

export interface SourceOptions extends FileOptions {
  readonly table?: string;
  readonly query?: string;
  /** Reads only the rows that row-level security shows this user. Without it, such a table is refused. */
  readonly visibleRows?: boolean;
  /** Leaves out the rows of tables that inherit from the table. */
  readonly ownRows?: boolean;
  /** The source's columns, or the path of a `.schema` file that lists them. */
  readonly schema?: Schema<unknown> | string;
  /** The other side's schema. By the names in its header, it types a file that has no schema of its own. */
  readonly like?: Schema<unknown>;
  /** Short text whose type is inferred becomes a VARCHAR, for a database that treats LOBs apart. */
  readonly prefersVarchar?: boolean;
  /** Patterns of the files of a folder to leave out. */
  readonly exclude?: string[];
}
