import { statfs } from 'node:fs/promises';
import { dirname, isAbsolute } from 'node:path';
import type { Diagnosis } from '../../contract/doctor.js';
import { failed, ok, warning } from '../../contract/doctor.js';
import { listCohorts } from '../../store/registry.js';
import type { Store } from '../../store/store.js';
import { hasDecisions } from '../../vault/gate.js';
import { readVaultStatus } from '../../vault/input.js';
import { openShelf } from '../../vault/shelf/shelf.js';
import { describeVault, hostOf } from '../../vault/situation.js';

/** As `statfs` names them on Linux. */
const PASSING_FILE_SYSTEMS = new Map([
  [0x794c7630, "in a container's own file system"],
  [0x01021994, 'in memory'],
]);

export async function examineVault(store: Store): Promise<Diagnosis> {
  const choice = store.location.vault;
  if (!choice) return warning('There is none, so a loss of Redis undoes pins, pushes, pauses and erasures.');
  const status = await readVaultStatus(store);
  if (status?.problem) return failed(status.problem);
  if (!status && (await hasDecisions(store, await listCohorts(store))))
    return warning(
      'There is none yet, though there are pins, pushes or other decisions. Run gc, which starts it.',
    );
  const { location, host } = status ?? { location: choice.location, host: hostOf(choice.location) };
  const state = status ? `is ${status.behindSeconds} s behind` : 'starts with run or the first decision';
  const summary = `${describeVault({ location, host })} ${state}.`;
  if (host !== hostOf(location)) return ok(summary);
  if (status && location === choice.location) await (await openShelf(location)).assertErasable();
  const where = isAbsolute(location) && PASSING_FILE_SYSTEMS.get(await fileSystemOf(location));
  return where
    ? warning(`${summary} It is ${where}, and will not last. Name a volume or s3://… with --vault.`)
    : ok(summary);
}

/** Of the nearest folder that exists. */
function fileSystemOf(path: string): Promise<number> {
  return statfs(path).then(
    ({ type }) => type,
    () => (dirname(path) === path ? 0 : fileSystemOf(dirname(path))),
  );
}
