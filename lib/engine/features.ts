// The one place that lists the features. The steps reach a new input through these lists.

import { computedInput } from '../computed/input.js';
import { erasureInput } from '../erasure/input.js';
import { expiryFeature } from '../expiry/expire.js';
import type { Feature } from '../feature/feature.js';
import type { Input } from '../feature/input.js';
import { historyFeature } from '../history/upkeep.js';
import { pinsInput } from '../pins/input.js';
import { pushesInput } from '../pushes/input.js';
import { surveyFeature } from '../survey/store.js';
import { vaultInput } from '../vault/input.js';

/** Of two lists that wait, the earlier input's is loaded first. */
export const INPUTS: readonly Input[] = [pinsInput, erasureInput, vaultInput, pushesInput, computedInput];

/** In the order in which they add to a status. The vault has the last word, as it knows of losses. */
export const FEATURES: readonly Feature[] = [
  historyFeature,
  surveyFeature,
  pinsInput,
  expiryFeature,
  pushesInput,
  erasureInput,
  computedInput,
  vaultInput,
];
