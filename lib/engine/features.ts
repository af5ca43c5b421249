// The one place that lists the features. The steps reach a new input through these lists.

import { erasureInput } from '../erasure/input.js';
import type { Feature } from '../feature/feature.js';
import type { Input } from '../feature/input.js';
import { historyFeature } from '../history/upkeep.js';
import { pinsInput } from '../pins/input.js';
import { pushesInput } from '../pushes/input.js';
import { surveyFeature } from '../survey/store.js';

export const INPUTS: readonly Input[] = [pinsInput, pushesInput, erasureInput];

/** In the order in which they add to a status. A lost list of erased ids has the last word. */
export const FEATURES: readonly Feature[] = [historyFeature, surveyFeature, ...INPUTS];
