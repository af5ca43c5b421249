import { NestedStack } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { ConfiguredCohort } from '../../../contract/configuration.js';
import { MAX_CONFIGURED_BYTES } from '../../../contract/deployment.js';
import { quoted } from '../../../contract/errors.js';
import { formulaSchema, isFormula } from '../../../contract/formula.js';
import { settingsFrom } from '../../../contract/settings.js';
import { refuse, validate, withoutTokens } from '../validate.js';
import {
  Cohort,
  type CohortOptions,
  type CohortServices,
  cohortOptionsSchema,
  cronTextOf,
  staleSecondsOf,
} from './cohort.js';
import type { SourceAccess } from './source-access.js';

/** A stack holds 500 resources, and a cohort has up to four. */
const COHORTS_A_STACK = 60;
/** Stands for a value that only CloudFormation will know, when the size of the whole is judged. */
const LONG_VALUE = 'x'.repeat(64);

interface CatalogueProps extends CohortServices {
  readonly sources: SourceAccess;
}

/** A deployment's configured cohorts. It checks each one, and finds it room in a stack. */
export class Catalogue {
  readonly configured: ConfiguredCohort[] = [];
  /** The cohorts that have no `verify` setting, and so share the weekly pass. */
  readonly verifiedTogether: string[] = [];
  readonly #scope: Construct;
  readonly #props: CatalogueProps;

  constructor(scope: Construct, props: CatalogueProps) {
    this.#scope = scope;
    this.#props = props;
    scope.node.addValidation({ validate: () => this.#sizeProblems() });
  }

  add(cohortId: string, options: CohortOptions): Cohort {
    const subject = `Cohort ${quoted(cohortId)}`;
    const { groupType, marker, source, owner, description } = options;
    const settings = settingsFrom(options);
    const staleAfter = staleSecondsOf(options);
    validate(
      this.#scope,
      cohortOptionsSchema,
      {
        id: cohortId,
        owner,
        description,
        groupType,
        marker,
        schedule: cronTextOf(options.schedule),
        verify: cronTextOf(options.verify),
        staleAfter: staleAfter === false ? undefined : staleAfter,
        settings,
      },
      subject,
    );
    if (this.configured.some(({ cohort }) => cohort === cohortId))
      refuse(this.#scope, subject, 'is configured twice.');

    if (isFormula(source)) validate(this.#scope, formulaSchema, source, `${subject}: source`);

    const { sources, ...services } = this.#props;
    const scope = this.#scopeOfNextCohort();
    this.configured.push({
      cohort: cohortId,
      source: isFormula(source) ? source : sources.allow({ ...options, source }, subject),
      owner,
      description,
      groupType,
      staleAfter,
      settings,
    });
    if (options.verify === undefined) this.verifiedTogether.push(cohortId);
    return new Cohort(scope, { cohortId, options, ...services });
  }

  #scopeOfNextCohort(): Construct {
    const page = Math.floor(this.configured.length / COHORTS_A_STACK);
    const id = page === 0 ? 'Cohorts' : `Cohorts${page + 1}`;
    const scope = this.#scope;
    return (
      scope.node.tryFindChild(id) ?? (page === 0 ? new Construct(scope, id) : new NestedStack(scope, id))
    );
  }

  #sizeProblems(): string[] {
    const bytes = Buffer.byteLength(withoutTokens(JSON.stringify(this.configured), LONG_VALUE));
    if (bytes <= MAX_CONFIGURED_BYTES) return [];
    return [
      `The cohorts' configuration has ${bytes} bytes, and the limit is ${MAX_CONFIGURED_BYTES}. Split it between deployments.`,
    ];
  }
}
