import { crc32 } from 'node:zlib';
import { NULL_LENGTH, ORIGIN_WIDTH, type Batch } from '../batch';

/** Checksums of the rows' bytes, of their fields' lengths, and of their LOBs. Where batches are cut changes none. */
export type Digest = readonly [bytes: number, lengths: number, lobs: number];

export const EMPTY_DIGEST: Digest = [0, 0, 0];

/** Extends a digest by rows as a producer gave them. It guards against edits and accidents, not against an adversary. */
export function extendDigest([bytes, lengths, lobs]: Digest, batch: Batch): Digest {
  const { origins, rowCount } = batch;
  for (let row = 0; row < rowCount;) {
    const start = origins[row * ORIGIN_WIDTH + 2];
    let end = origins[row * ORIGIN_WIDTH + 3];
    while (++row < rowCount && origins[row * ORIGIN_WIDTH + 2] === end) end = origins[row * ORIGIN_WIDTH + 3];
    bytes = extend(bytes, batch.bytes.subarray(start, end));
  }
  return extendByShape([bytes, lengths, lobs], batch);
}

/** Extends a digest by the values of rows, wherever in their buffer those lie. Slower, but fit for any batch. */
export function extendDigestByValues([bytes, lengths, lobs]: Digest, batch: Batch): Digest {
  for (let field = 0; field < batch.rowCount * batch.width; field++) {
    const start = batch.starts[field];
    const end = start + batch.lengths[field];
    if (end - start > SHORT_FIELD) bytes = crc32(batch.bytes.subarray(start, end), bytes);
    else for (let at = start; at < end; at++) bytes = Math.imul(bytes ^ batch.bytes[at], FNV_PRIME) >>> 0;
  }
  return extendByShape([bytes, lengths, lobs], batch);
}

export function sameDigest(a: Digest, b: Digest): boolean {
  return a.every((part, index) => part === b[index]);
}

/** Up to this, FNV-1a in a loop is faster than the call into zlib. */
const SHORT_FIELD = 128;
const FNV_PRIME = 0x01000193;

function extendByShape([bytes, lengths, lobs]: Digest, batch: Batch): Digest {
  const used = batch.usedLobs();
  for (const lob of used) {
    lobs = extend(lobs, lob.path === undefined ? lob.bytes() : Float64Array.of(lob.length, lob.stamp));
  }
  // Which slot a handle has depends on where the batch was cut.
  const shape = used.length > 0 ? batch.lengths.map((length) => Math.max(length, NULL_LENGTH - 1)) : batch.lengths;
  return [bytes, extend(lengths, shape), lobs];
}

/** zlib forgets the running value when it is given no bytes. */
function extend(checksum: number, data: NodeJS.ArrayBufferView): number {
  return data.byteLength === 0 ? checksum : crc32(data, checksum);
}
