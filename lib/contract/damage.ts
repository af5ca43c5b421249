/** Why a cohort's index cannot be trusted until it is rebuilt. The record stores the code. */
export const DAMAGE_CAUSES = {
  'record-lost': 'its record was lost',
  'record-behind': 'the shard with its record has returned to an earlier state',
  'shard-behind': 'a shard has returned to an earlier state',
  'shard-wiped': 'a shard has lost data',
  'keys-evicted': 'the server has evicted keys',
  'version-incomplete': 'a stored version is incomplete',
  'rebuild-stopped': 'a rebuild was stopped',
  'taking-over': 'it is being taken over from the proxy',
  'host-lock-lost': "the proxy's loading lock was lost",
  'host-removed': 'the proxy has removed it, as no flag targets it',
  'host-loaded': 'the proxy has loaded a version of it',
} as const;

export type Damage = keyof typeof DAMAGE_CAUSES;

/** The words that follow "because". */
export function describeDamage(damage: string): string {
  return DAMAGE_CAUSES[damage as Damage];
}
