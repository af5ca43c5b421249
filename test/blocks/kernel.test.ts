import { expect, test } from 'vitest';
import { KERNEL_CODE } from '../../lib/blocks/kernel-code.js';
import { compileKernel } from '../../scripts/kernel/compile.js';

test('the committed kernel is what its source compiles to', async () => {
  expect(KERNEL_CODE, 'Run `npm run build:kernel`').toBe(await compileKernel());
}, 120_000);
