// A data file as a source: what its flags, its sidecar, the other side and its own head say about how to read it.
import { existsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Branch, Producer, StepContext } from '../../engine/contracts';
import { requireValid } from '../../engine/validate';
import { UsageError, finding, invalidOption, notFound } from '../../errors';
import { STANDARD_STREAM, matchFiles } from '../../formats/files/input';
import { refuseOtherCompression, refuseOtherFormat } from '../../formats/files/names';
import { DataConnector } from '../../operators/data-connector';
import { indexOfName, namesOf, suggestName } from '../../schema/names';
import { isBinary, isLob, unboundedLob, type Column, type Schema } from '../../schema/types';
import { shown } from '../../schema/values/verdict';
import { connectorOptions, isDelimited } from './connector-options';
import { raiseDoubts } from './doubts';
import { peekStandardInput } from './file-head';
import { hasFinalDelimiter, withSpareColumn } from './final-delimiter';
import { inferTypes } from './infer-types';
import type { Layout } from './layout';
import { readLayout } from './read-layout';
import { readSchema, sharedSchema } from './sidecar';
import type { SourceOptions } from './source-options';
import { withSpellings } from './spellings';

/** A file that can be read ahead of the copy: the source's first file, or the start of standard input. */
interface Preview {
  readonly path: string;
  /** What messages call it. */
  readonly name: string;
  /** What to read for every row of the source, if that can be done twice. */
  readonly whole?: string;
}

export async function fileSource(path: string, options: SourceOptions, context: StepContext): Promise<Branch> {
  const files = matchFiles(path);
  if (files.length === 0) throw notFound(`file ${path}`);
  for (const file of files) {
    refuseOtherCompression(file, 'read');
    if (options.format === undefined) refuseOtherFormat(file);
  }
  const declared = readSchema(options.schema) ?? (path === STANDARD_STREAM ? undefined : sharedSchema(files));
  const branchOf = (schema: Schema<unknown>, settled: SourceOptions, hasSpare = false): Branch => {
    const { read, transforms } = withSpellings(schema, options);
    if (!hasSpare) return { producer: producerOf(path, read, settled), transforms };
    const spare = withSpareColumn(read);
    return { producer: producerOf(path, spare.read, settled), transforms: [spare.transform, ...transforms] };
  };
  const preview = isDelimited(options) ? await previewOf(path, files[0], context) : undefined;
  if (!preview) {
    const what = isDelimited(options)
      ? 'A named pipe cannot be looked into'
      : 'This format does not describe its fields';
    if (declared) return branchOf(declared, options);
    throw invalidOption(`${what}, so the columns of ${path} must be given.`, 'List them in a file, and pass --schema.');
  }

  const layout = await readLayout(preview, declared ?? options.like, options, context);
  const names = layout.first.fields.map((name, at) => (options.header !== false && name.trim()) || `column${at + 1}`);
  // A column with no name, such as the index that a data frame is saved with, can be taken only by position.
  const byPosition =
    options.header !== false &&
    !declared &&
    files.length === 1 &&
    layout.first.fields.some((name) => name.trim() === '');
  const settled = {
    ...options,
    delimiter: layout.delimiter,
    ...(byPosition
      ? { header: false, skipRows: layout.first.index + 1 }
      : { skipRows: layout.titles.length > 0 ? layout.first.index : options.skipRows }),
  };
  const hasSpare = byPosition && hasFinalDelimiter(layout);
  const width = names.length - (hasSpare ? 1 : 0);
  const schema =
    declared ??
    (options.like
      ? schemaLike(options.like, names.slice(0, width), layout, preview, options)
      : await inferSchema(names, width, preview, settled, context));
  if (!declared?.inferred)
    raiseDoubts({ file: preview.name, layout, schema, isInferred: !declared && !options.like }, options, context);
  return branchOf(schema, settled, hasSpare);
}

function producerOf(fileName: string, schema: Schema<unknown>, options: SourceOptions): Producer<unknown> {
  const rules = { skipRows: options.skipRows, trimColumns: options.trim ? 'both' : undefined } as const;
  const producer = DataConnector.producer({ ...connectorOptions(fileName, options), ...rules, schema });
  requireValid(producer.findings);
  return producer;
}

async function previewOf(path: string, first: string, context: StepContext): Promise<Preview | undefined> {
  if (path !== STANDARD_STREAM) return statSync(first).isFile() ? { path: first, name: first, whole: path } : undefined;
  const start = await peekStandardInput(context);
  return { path: start.path, name: 'standard input', whole: start.isWhole ? start.path : undefined };
}

/** The other side's columns that the header names, or with no header, its first ones. */
function schemaLike(
  like: Schema<unknown>,
  names: readonly string[],
  layout: Layout,
  preview: Preview,
  { header = true }: SourceOptions,
): Schema<unknown> {
  const known = namesOf(like.columns);
  const rows = header ? layout.rest : [layout.first, ...layout.rest];
  const columns = (header ? names : known).map((name, at): Column => {
    if (indexOfName(known, name) < 0) {
      throw new UsageError({
        code: 'UNKNOWN_COLUMN',
        message: `The header names ${shown(name)}, and the table has no such column.`,
        remedy: `${suggestName(name, known)} If the line is no header, pass --no-header or --skip-rows.`,
        place: { file: preview.name, line: layout.first.line, column: name },
      });
    }
    const column = like.columns[indexOfName(known, name)];
    // A file's quote marks and digits say nothing of SQLite's storage classes.
    const type = column.type.kind === 'any' ? unboundedLob('clob') : column.type;
    const sample = rows.map(({ fields }) => fields[at]).find(Boolean) ?? '';
    const namesFiles =
      isBinary(type) && !/^(\\x)?[\da-f]*$/i.test(sample) && existsSync(resolve(dirname(preview.name), sample));
    const stored = namesFiles && !isLob(type) ? unboundedLob('blob') : type;
    return { name: column.name, type: isLob(stored) ? { ...stored, deferred: namesFiles } : stored, notNull: false };
  });
  return { columns, inferred: true };
}

/** The first `width` of the columns, with the types that their values allow. */
async function inferSchema(
  names: readonly string[],
  width: number,
  { whole }: Preview,
  options: SourceOptions,
  context: StepContext,
): Promise<Schema<unknown>> {
  const text = { columns: names.map((name) => ({ name, type: unboundedLob('clob'), notNull: false })), inferred: true };
  if (whole === undefined) {
    const message = 'Standard input is too long to be read twice, so every column is taken as text.';
    context.notify(finding('note', { code: 'COLUMNS_AS_TEXT', message, remedy: 'For other types, pass --schema.' }));
    return { ...text, columns: text.columns.slice(0, width) };
  }
  // The copy itself will say what there is to say about the file.
  const reading = await producerOf(whole, text, options).open({ ...context, notify: () => undefined });
  try {
    return { ...text, columns: await inferTypes(text.columns.slice(0, width), reading.splits[0](), options) };
  } finally {
    await reading.close();
  }
}
