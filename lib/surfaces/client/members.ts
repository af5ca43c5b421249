// What a caller may give as a cohort's members, and whether a deployment can read it.

import { resolve } from 'node:path';
import { CohortSyncError } from '../../contract/errors.js';
import type { Formula } from '../../contract/formula.js';
import { parseInput } from '../../contract/parse.js';
import { type LocationKind, locationKindOf, type Source, sourceSchema } from '../../contract/source.js';
import { type Ids, offerIds } from '../../sources/places/ids.js';
import { isHeld } from '../../sources/secrets.js';

/** A source's location, a source with its options, the ids themselves, or a formula. */
export type Members = string | Source | Ids | Formula;

const NEVER_DEPLOYED: Partial<Record<LocationKind, string>> = {
  local: 'a file on this machine',
  stdin: 'standard input',
  ids: 'ids that this process holds',
  command: "a command's output",
};

const NO_ENVIRONMENT =
  "A deployment cannot read this machine's environment. Name the secret as secretsmanager:<name>.";

/** Ids are held for as long as `work` takes. */
export async function withSource<T>(
  members: string | Source | Ids,
  work: (source: Source) => Promise<T>,
): Promise<T> {
  if (isIds(members)) {
    const { location, release } = offerIds(members);
    return work({ location }).finally(release);
  }
  const given = typeof members === 'string' ? { location: members } : members;
  const source = parseInput(sourceSchema, given, 'The source');
  const isFile = locationKindOf(source.location) === 'local';
  return work(isFile ? { ...source, location: resolve(source.location) } : source);
}

export function requireDeployableLocation(location: string): void {
  const what = NEVER_DEPLOYED[locationKindOf(location)!];
  if (what) refuse(`A deployment cannot read ${what}. Copy it to S3, and name it as s3://<bucket>/<key>.`);
}

export function requireDeployable({ location, secret, querySecret }: Source): void {
  requireDeployableLocation(location);
  if (isHeld(secret) || isHeld(querySecret)) {
    refuse(
      "A URL's signature or password would be kept in the execution's history. Put it in Secrets Manager, " +
        'and name it with --query-secret or --secret.',
    );
  }
  for (const reference of [secret, querySecret]) requireDeployableSecret(reference);
  if (locationKindOf(location) === 'amplitude' && !secret) refuse(NO_ENVIRONMENT);
}

export function requireDeployableSecret(reference: string | false | undefined): void {
  if (reference && reference.startsWith('env:')) refuse(NO_ENVIRONMENT);
}

function isIds(members: string | Source | Ids): members is Ids {
  const boxed = typeof members === 'object' ? Object(members) : {};
  return Symbol.iterator in boxed || Symbol.asyncIterator in boxed;
}

function refuse(message: string): never {
  throw new CohortSyncError('InvalidRequest', message);
}
