import { Scripts } from '../redis/scripts.js';

export const pinScripts = new Scripts<'change-pins'>(import.meta.url);
