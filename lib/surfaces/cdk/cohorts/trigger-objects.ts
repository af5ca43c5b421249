import { createHash } from 'node:crypto';
import { Annotations, Aspects, Duration, Token } from 'aws-cdk-lib';
import { EventField, type EventPattern, Rule, RuleTargetInput } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { quoted } from '../../../contract/errors.js';
import { spellingsOf } from '../../../contract/trigger-objects.js';
import type { Functions } from '../compute/functions.js';
import { refuse, withoutTokens } from '../validate.js';
import { splitS3Url } from './source-access.js';
import { MAX_AGE } from './triggers.js';

const MAX_PATTERN_LENGTH = 2048;
/** Of the 8,192 characters that a target's input may have. */
const MAX_TABLE_LENGTH = 7500;

interface TriggerObject {
  readonly cohort: string;
  readonly bucket: string;
  readonly key: string;
}

interface TriggerObjectsProps {
  readonly functions: Functions;
  readonly stateMachine: IStateMachine;
  readonly deadLetterQueue: IQueue;
}

/**
 * Refreshes cohorts when their trigger objects arrive. A bus takes only 30 rules with wildcards, so each rule lets
 * through what may be one of many such objects, and a function does the exact match.
 */
export class TriggerObjects extends Construct {
  /** One batch for each rule. */
  readonly #batches: TriggerObject[][] = [];

  constructor(scope: Construct, id: string, props: TriggerObjectsProps) {
    super(scope, id);
    // At synthesis, when every cohort has been added.
    Aspects.of(this).add({
      visit: (node) => {
        if (node === this && this.#batches.length > 0 && this.node.children.length === 0)
          this.#createRules(props);
      },
    });
  }

  /** `url` is an S3 URL, in whose key `*` stands for any text. */
  add(cohort: string, url: string): void {
    const triggerObject = { cohort, ...splitS3Url(url) };
    if (!fitsOneRule([triggerObject]))
      refuse(this, `The marker of ${quoted(cohort)}`, 'is too long for an EventBridge rule.');
    const last = this.#batches.at(-1);
    if (last && fitsOneRule([...last, triggerObject])) last.push(triggerObject);
    else this.#batches.push([triggerObject]);
  }

  #createRules({ functions, stateMachine, deadLetterQueue }: TriggerObjectsProps): void {
    const delivery = { deadLetterQueue, maxEventAge: MAX_AGE };
    const match = functions.detached('Marker', {
      memorySize: 256,
      timeout: Duration.minutes(2),
      ...delivery,
    });
    stateMachine.grantStartExecution(match);
    for (const batch of this.#batches) {
      const table = tableOf(batch);
      const event = RuleTargetInput.fromObject({
        stateMachineArn: stateMachine.stateMachineArn,
        detail: EventField.fromPath('$.detail'),
        markers: table,
      });
      // Named after its objects, so that an update creates the new rule before it deletes the old one.
      const id = createHash('sha256').update(textOf(table)).digest('hex').slice(0, 8);
      new Rule(this, id, {
        description: 'cohort-sync: objects that may be markers',
        eventPattern: patternOf(batch),
        targets: [new LambdaFunction(match, { event, ...delivery })],
      });
    }
    Annotations.of(this).addInfoV2(
      'cohort-sync:markers',
      "A marker's bucket must send notifications to EventBridge. From another account or region, forward them to this one's default bus.",
    );
  }
}

function fitsOneRule(batch: readonly TriggerObject[]): boolean {
  return (
    textOf(patternOf(batch)).length < MAX_PATTERN_LENGTH && textOf(tableOf(batch)).length <= MAX_TABLE_LENGTH
  );
}

/** As JSON, with a bucket's longest name for each value that only CloudFormation will know. */
function textOf(value: unknown): string {
  return withoutTokens(JSON.stringify(value), 'x'.repeat(63));
}

/** EventBridge gives these characters a meaning in an input's template. */
function tableOf(batch: readonly TriggerObject[]): string[][] {
  return batch.map(({ cohort, bucket, key }) =>
    [cohort, `${bucket}/${key}`].map((text) => text.replace(/[%<>"\\]/g, encodeURIComponent)),
  );
}

function patternOf(batch: readonly TriggerObject[]): EventPattern {
  const keys = batch
    .flatMap(({ key }) => (Token.isUnresolved(key) ? [key] : spellingsOf(key)))
    .map(filterFor);
  return {
    source: ['aws.s3'],
    detailType: ['Object Created'],
    detail: {
      bucket: { name: [...new Set(batch.map(({ bucket }) => bucket))] },
      object: { key: [...new Map(keys.map((filter) => [JSON.stringify(filter), filter])).values()] },
    },
  };
}

/** A fixed file name is the best filter, as an export's parts share its folder. */
function filterFor(key: string): string | object {
  if (!key.includes('*')) return key;
  const prefix = key.slice(0, key.indexOf('*'));
  const suffix = key.slice(key.lastIndexOf('*') + 1);
  return suffix.includes('/') || (suffix && !prefix) ? { suffix } : { prefix };
}
