import { type Command, Option } from 'commander';
import { CohortSyncError } from '../../contract/errors.js';
import {
  type AmplitudeLayout,
  amplitudeProjectSchema,
  DEFAULT_AMPLITUDE_PREFIX,
  prefixSchema,
} from '../../contract/names.js';
import { variableOf } from '../../contract/settings.js';
import { type CommonOptions, checked } from './options.js';

export function addAmplitudeOptions(program: Command): void {
  program
    .addOption(
      new Option('--amplitude-project <id>', "use the index of Amplitude's evaluation-proxy for this project")
        .env(variableOf('amplitudeProject'))
        .argParser(checked(amplitudeProjectSchema, '--amplitude-project')),
    )
    .addOption(
      new Option(
        '--amplitude-prefix <prefix>',
        `the proxy's Redis prefix (default: ${DEFAULT_AMPLITUDE_PREFIX})`,
      )
        .env(variableOf('amplitudePrefix'))
        .argParser(checked(prefixSchema, '--amplitude-prefix')),
    );
}

export function amplitudeLayoutFrom(options: CommonOptions): AmplitudeLayout | undefined {
  const { amplitudeProject: project, amplitudePrefix: prefix } = options;
  if (project !== undefined) return { project, prefix };
  if (prefix === undefined) return undefined;
  throw new CohortSyncError('InvalidRequest', '--amplitude-prefix needs --amplitude-project.');
}
