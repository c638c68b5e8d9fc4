import { operatorConformance } from '../conformance/operators';
import { valueConformance } from '../conformance/values';
import { behindPooler } from './pooler';

describe('through PgBouncer in transaction mode', () => {
  const kind = behindPooler();
  describe('values', () => valueConformance(kind));
  describe('operators', () => operatorConformance(kind));
});
