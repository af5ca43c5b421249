import { pipeline } from 'node:stream/promises';
import { type Command, Option } from 'commander';
import { hashedHeading, type IdScheme } from '../../contract/id-scheme.js';
import { exportForSpreadsheet, exportText } from '../../sources/export-text.js';

export function spreadsheetOption(): Option {
  return new Option('--spreadsheet', 'write CSV that a spreadsheet shows as the exact text');
}

/** Streams ids to stdout, in the form that the command's options ask for. Hashes get a heading that says so. */
export async function printIds(
  command: Command,
  batches: AsyncIterable<string[]>,
  readScheme: () => Promise<IdScheme | undefined>,
): Promise<void> {
  const { json, spreadsheet } = command.optsWithGlobals();
  if (json && spreadsheet) command.error('error: --spreadsheet does not go with --json');
  const format = json ? jsonArray : spreadsheet ? exportForSpreadsheet : exportText;
  await pipeline(format(batches, hashedHeading(await readScheme())), process.stdout, { end: false });
}

export async function* jsonArray(batches: AsyncIterable<readonly unknown[]>): AsyncIterable<string> {
  let before = '[';
  for await (const items of batches) {
    if (items.length === 0) continue;
    yield before + items.map((item) => JSON.stringify(item)).join(',');
    before = ',';
  }
  yield before === '[' ? '[]\n' : ']\n';
}
