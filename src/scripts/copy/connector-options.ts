import { invalidOption } from '../../errors';
import type { FileConsumerOptions } from '../../operators/file-consumer';
import type { FileOptions } from './source-options';

const OTHER_KINDS = /\.(xlsx?|ods|parquet|avro|orc|jsonl?|ndjson|xml|zip|sql)(\.gz)?$/i;

export function isDelimited({ format = 'delimited' }: FileOptions): boolean {
  return format === 'delimited';
}

export function defaultDelimiter(fileName: string): string {
  return /\.(tsv|tab)(\.gz)?$/i.test(fileName) ? '\t' : ',';
}

/** What DataConnector is told about a file, to read it or to write it. */
export function connectorOptions(
  fileName: string,
  options: FileOptions,
): Omit<FileConsumerOptions, 'mode' | 'lineEnd'> {
  const { format, indicators, encoding, header = true, delimiter = defaultDelimiter(fileName), nullText } = options;
  if (format === undefined && OTHER_KINDS.test(fileName)) {
    const message = `${fileName} is named like a kind of file that this command neither reads nor writes.`;
    throw invalidOption(message, 'Use a .csv, or pass --format delimited if that is what it is.');
  }
  return { fileName, format, indicators, encoding, ...(isDelimited(options) && { header, delimiter, nullText }) };
}
