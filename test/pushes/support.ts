import { Hono } from 'hono';
import { Keyring } from '../../lib/keyring/keyring.js';
import { acceptPush } from '../../lib/pushes/receiving/accept.js';
import { Receiver } from '../../lib/pushes/receiving/receiver.js';
import { addPushRoutes } from '../../lib/pushes/receiving/routes.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { Site } from '../support/site.js';

export const BEARER = { authorization: 'Bearer push-key' };
export const MIXPANEL = { authorization: `Basic ${btoa('anyone:push-key')}` };

/** The routes in this process. Nothing is applied until the test says so. */
export class Desk {
  readonly site;
  readonly client;
  readonly started: string[] = [];
  readonly errors: string[] = [];
  readonly #app = new Hono();
  readonly #receiver;

  constructor(redis, { webhooks = {}, settings = {} } = {}) {
    this.site = new Site(redis);
    this.client = new CohortClient({ redis: redis.url, prefix: this.site.prefix, vault: false, settings });
    const onError = ({ message }) => void this.errors.push(message);
    this.#receiver = new Receiver({
      locate: async () => this.site.location,
      terms: () => ({ settings }),
      accept: acceptPush,
      start: (cohort) => void this.started.push(cohort),
      onError,
    });
    const keys = () => new Keyring({ pushKeys: 'other, push-key' });
    addPushRoutes(this.#app, {
      keys,
      webhooks: () => webhooks,
      take: (push) => this.#receiver.take(push),
      onError,
    });
  }

  async post(path, body, headers = BEARER) {
    const text = Object.getPrototypeOf(body) === Object.prototype ? JSON.stringify(body) : body;
    const response = await this.#app.request(path, { method: 'POST', body: text, headers, duplex: 'half' });
    return { status: response.status, body: await response.json() };
  }

  plain(body, headers = {}) {
    return this.post('/v1/cohorts/a/changes', body, { ...BEARER, ...headers });
  }

  amplitude(...batch) {
    return this.post('/v1/webhooks/amplitude', amplitudeBatch(...batch));
  }

  mixpanel(action, session, page, total, members) {
    const parameters = {
      mixpanel_cohort_id: 'a',
      mixpanel_session_id: session,
      page_info: { total_pages: total, page_count: page },
      members: members.map((id) => ({ mixpanel_distinct_id: id, email: 'private@example.com' })),
    };
    return this.post('/v1/webhooks/mixpanel', { action, parameters }, MIXPANEL);
  }

  apply(request = {}) {
    return this.client.run({ cohort: 'a', action: 'reconcile', automatic: true, ...request });
  }

  /** The members once whatever can be applied has been. */
  async settled() {
    await this.apply();
    return this.site.members('a');
  }

  [Symbol.dispose]() {
    this.#receiver.close();
  }
}

export function amplitudeBatch(isIn, seconds, message, users, cohort = 'a') {
  return {
    cohort_name: 'A cohort',
    cohort_id: cohort,
    in_cohort: isIn,
    computed_time: String(1_760_000_000 + seconds),
    message_id: message,
    users: users.map((id) => ({ user_id: id, user_properties: { email: 'private@example.com' } })),
  };
}
