import fs from 'node:fs';
import { DataConnector, defineSchema, from, tpt } from '../../src';
import { run } from '../support/jobs';
import { scratch } from '../support/scratch';

it('saves the VARDATE of a rejected row as FORMATOUT has it, and marks one that it could not read', async () => {
  const { at } = scratch({ 'in.csv': '01/02/2024,toolong\n01/02/2024,a,extra\n02/13/2024,a\n' });
  const schema = defineSchema('day VARCHAR(10), s VARCHAR(3)');
  const step = from(DataConnector.producer({ fileName: at('in.csv'), delimiter: ',', header: false, schema }))
    .through(tpt.reformatDates({ day: { from: 'DD/MM/YYYY', to: 'MM/DD/YYYY' } }))
    .to(DataConnector.consumer({ fileName: at('out.csv') }));
  const { steps } = await run(step, { maxRejects: 3 });
  expect(fs.readFileSync(`${steps[0].targets[0].rejectsPath}/rows.csv`, 'utf8')).toBe(
    'day,s\n02/01/2024,toolong\nUNREAD 01/02/2024,a,extra\nUNREAD 02/13/2024,a\n',
  );
});
