import { Scripts } from '../redis/scripts.js';

export const scripts = new Scripts<
  | 'read-hash'
  | 'swap-field'
  | 'read-record'
  | 'swap-record'
  | 'raise-generation'
  | 'register'
  | 'touch'
  | 'trim-inbox'
  | 'write-scheme'
  | 'take-place'
  | 'count-queue'
>(import.meta.url);
