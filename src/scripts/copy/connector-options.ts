import type { FileConsumerOptions } from '../../operators/file-consumer';
import type { FileOptions } from './source-options';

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
  return { fileName, format, indicators, encoding, ...(isDelimited(options) && { header, delimiter, nullText }) };
}
