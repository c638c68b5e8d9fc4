import type { StepContext } from '../../engine/contracts';
import { UsageError, grouped, invalidOption, note } from '../../errors';
import { encodingName } from '../../formats/files/encodings';
import { namesOf } from '../../schema/names';
import type { Schema } from '../../schema/types';
import { defaultDelimiter } from './connector-options';
import { readHead, recordsOf, type Head } from './file-head';
import { LIKELY_DELIMITERS, findLayout, type Cut, type Layout } from './layout';
import type { FileOptions } from './source-options';

/** The layout of a delimited file, from its head. `name` is what messages call it, and `known` has its columns. */
export async function readLayout(
  { path, name: file }: { readonly path: string; readonly name: string },
  known: Schema<unknown> | undefined,
  { encoding: label = 'utf-8', delimiter, header = true, skipRows }: FileOptions,
  context: StepContext,
): Promise<Layout> {
  const encoding = encodingName(label);
  if (!encoding) throw invalidOption(`There is no encoding ${label}.`, 'Name one such as utf-16le or windows-1252.');
  const head = await readHead(path, encoding, context.signal);
  const cuts: Cut[] = [];
  for (const each of delimiter ? [delimiter] : new Set([defaultDelimiter(file), ...LIKELY_DELIMITERS])) {
    const records = (await recordsOf(head, each, context)).filter(({ index }) => index >= (skipRows ?? 0));
    cuts.push({ delimiter: each, records });
  }
  const refuse = (code: string, message: string, remedy: string, line = 1): UsageError =>
    new UsageError({ code, message, remedy, place: { file, line } });
  const first = cuts.find(({ records }) => records.length > 0)?.records[0];
  if (!first && !header && known) {
    const none = { index: 0, line: 1, fields: namesOf(known.columns).fill(''), isUtf8: true, isMalformed: false };
    return { delimiter: cuts[0].delimiter, titles: [], first: none, rest: [] };
  }
  if (!first) {
    const message = 'No header was found: the file is empty, or its first line is far too long or has an open quote.';
    throw refuse('NO_HEADER', message, 'Check the file, its --encoding and --skip-rows.');
  }
  const notText = (line: number): UsageError =>
    refuse(
      'INVALID_TEXT',
      `The file is not ${encoding} text.`,
      'Name the encoding that it was saved in with --encoding, such as utf-16le or windows-1252.',
      line,
    );
  if (header && !first.isUtf8) throw notText(first.line);
  if (header && endsWithLoneCr(head)) {
    throw refuse('NO_HEADER', 'The lines end with a lone carriage return.', 'Save the file with LF or CRLF line ends.');
  }
  const names = header && known ? namesOf(known.columns) : undefined;
  const layout = findLayout(cuts, { file, names, mayHaveTitle: header && skipRows === undefined });
  if (header && !layout.first.isUtf8) throw notText(layout.first.line);
  const skipped = layout.titles.length > 0 ? layout.first.index : (skipRows ?? 0);
  if (skipped > 0) {
    const message = `${grouped(skipped)} ${skipped === 1 ? 'line was' : 'lines were'} skipped above line ${layout.first.line}.`;
    context.notify(note('LINES_SKIPPED', message, { file }));
  }
  return layout;
}

/** Looks at the first line end outside quotes, since such a file may still have line feeds within its values. */
function endsWithLoneCr({ bytes }: Head): boolean {
  const unquoted = bytes.toString('latin1').replace(/"[^"]*"/g, '""');
  return /^[^\r\n]*\r+(?![\r\n])/.test(unquoted);
}
