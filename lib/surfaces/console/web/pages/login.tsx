import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { logIn } from '../api.js';
import { useTitle } from '../links.js';
import { submitting } from '../parts/inputs.js';

export function LoginPage(): VNode {
  const [problem, setProblem] = useState<string>();
  useTitle('Log in');
  return (
    <main class="login">
      <form
        class="card padded stack"
        onSubmit={submitting((fields) =>
          logIn(fields('key').trim()).catch((error: Error) => setProblem(error.message)),
        )}
      >
        <h1 class="brand">
          <img src="/assets/icon.svg" alt="" />
          cohort-sync
        </h1>
        <p class="dim">
          Enter the key that you were given. If you started this console yourself, open the link that it
          printed.
        </p>
        <label class="field">
          Key
          <input name="key" type="password" autocomplete="current-password" required autofocus />
        </label>
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        <button type="submit" class="primary">
          Log in
        </button>
      </form>
    </main>
  );
}
