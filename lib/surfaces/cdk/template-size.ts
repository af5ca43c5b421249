import { statSync } from 'node:fs';
import { join } from 'node:path';
import { attachCustomSynthesis, Names, Stack, Stage } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { refuse } from './validate.js';

const MAX_TEMPLATE_BYTES = 1_000_000;

/** CDK only warns of a template that CloudFormation will refuse. */
export function limitTemplateSize(scope: Construct): void {
  const stack = Stack.of(scope);
  // Constructs are synthesised in order, so one that follows the stack finds its template written.
  attachCustomSynthesis(new Construct(Stage.of(scope)!, `${Names.uniqueId(scope)}Size`), {
    onSynthesize: ({ outdir }) => {
      const { size } = statSync(join(outdir, stack.templateFile));
      if (size <= MAX_TEMPLATE_BYTES) return;
      refuse(
        stack,
        'the template',
        `has ${size} bytes, and the limit is ${MAX_TEMPLATE_BYTES}. Split the cohorts between deployments.`,
      );
    },
  });
}
