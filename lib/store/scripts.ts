import { Scripts } from '../redis/scripts.js';

export const scripts = new Scripts<
  | 'read-hash'
  | 'read-record'
  | 'swap-fields'
  | 'raise-generation'
  | 'register'
  | 'touch'
  | 'take-place'
  | 'count-queue'
  | 'read-directory'
  | 'write-directory'
>(import.meta.url);
