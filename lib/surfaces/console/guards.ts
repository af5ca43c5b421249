// What keeps other sites, and names that merely point here, away from the console.

import { isIP } from 'node:net';
import type { MiddlewareHandler } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { KeyRefused } from '../../keyring/scope.js';

export const strictHeaders = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
  },
  xFrameOptions: 'DENY',
  // That is for whoever adds TLS to decide.
  strictTransportSecurity: false,
});

/** Anyone can point a name of their own at this machine. Nobody can do that with an address. */
export function knownHosts(names: readonly string[]): MiddlewareHandler {
  const known = new Set(['localhost', ...names].map((name) => name.toLowerCase()));
  return async (c, next) => {
    const { hostname } = new URL(c.req.url);
    if (known.has(hostname) || isIP(hostname.replace(/^\[|]$/g, ''))) return next();
    return c.text('The console does not answer to this name. Start it with --allow-host <name>.', 403);
  };
}

/** Browsers send Sec-Fetch-Site only to localhost and over TLS, and Origin with every POST. */
export const ownPagesOnly: MiddlewareHandler = (c, next) => {
  const [site, origin] = [c.req.header('Sec-Fetch-Site'), c.req.header('Origin')];
  const isOwn = site ? site === 'same-origin' : !origin || URL.parse(origin)?.host === c.req.header('Host');
  if (isOwn && c.req.header('Content-Type') === 'application/json') return next();
  throw new KeyRefused(403, 'The console takes only JSON, and only from its own pages.');
};
