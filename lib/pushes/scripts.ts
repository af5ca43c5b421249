import { Scripts } from '../redis/scripts.js';

export const inboxScripts = new Scripts<'read-inbox' | 'read-deliveries' | 'change-delivery' | 'claim-inbox'>(
  import.meta.url,
);
