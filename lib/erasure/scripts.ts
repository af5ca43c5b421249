import { Scripts } from '../redis/scripts.js';

export const erasureScripts = new Scripts<'swap-block'>(import.meta.url);
