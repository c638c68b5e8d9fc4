// A target that had rows before a copy may have more than the source. Counting them first shows whether any were lost.
import { withSession } from '../../databases/contract';
import type { StepContext } from '../../engine/contracts';
import type { Verification } from '../verify/verification';
import { sourceProducer, type Endpoint } from './endpoints';
import type { SourceOptions } from './source-options';
import type { Leg } from './plan';

/** Counts the rows of a leg's table as `verify` will read them, by one column. Undefined for a file or a folder. */
export async function countRows(
  target: Endpoint,
  { table }: Leg,
  written: SourceOptions,
  context: StepContext,
): Promise<number | undefined> {
  if (!table) return undefined;
  const found = await withSession(table.database.connect(context, 'inspect'), (session) => session.describeTable(table.name));
  if (!found) return 0;
  const producer = await sourceProducer(target, written, context);
  const reading = await (producer.only?.([found.primaryKey[0] ?? found.columns[0].name]) ?? producer).open(context);
  try {
    let rows = 0;
    for (const split of reading.splits) {
      for await (const batch of split()) {
        rows += batch.rowCount;
        batch.releaseLobs();
      }
    }
    return rows;
  } finally {
    await reading.close();
  }
}

/** An append adds every row of the source to the rows that were there, and an upsert takes none of those away. */
export function withLostRows(verification: Verification, before: number, mode: string | undefined): Verification {
  const { extra, target } = verification;
  const lost = before - (mode === 'append' ? extra : target.rows);
  return lost > 0 ? { ...verification, equal: false, lost } : verification;
}
