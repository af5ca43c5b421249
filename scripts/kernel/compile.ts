import { join } from 'node:path';
import asc from 'assemblyscript/asc';
import { checkout } from '../programs.js';

/** Warning 112 is about vectors as arguments, which never leave the kernel. */
const OPTIONS = [
  '-O3',
  '--enable',
  'simd',
  '--runtime',
  'stub',
  '--noAssert',
  '--use',
  'abort=',
  '--disableWarning',
  '112',
];

/** The WebAssembly of kernel/, in base64. */
export async function compileKernel(): Promise<string> {
  let code = '';
  const { error } = await asc.main(
    ['index.ts', '--baseDir', join(checkout, 'kernel'), '--outFile', 'kernel.wasm', ...OPTIONS],
    {
      stderr: process.stderr,
      writeFile: (_name, contents) => {
        code = Buffer.from(contents).toString('base64');
      },
    },
  );
  if (error) throw error;
  return code;
}
