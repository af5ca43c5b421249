import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import type { DoctorCall, Finding } from '../../contract/doctor.js';
import type { AdminCall, AdminReplies } from '../lambda/schema.js';
import { CLIENT_CONFIG, explainAwsError, remoteError } from './aws.js';

/** The deployment's admin function, which stands between the command and a cache inside a VPC. */
export class Admin {
  readonly #client = new LambdaClient(CLIENT_CONFIG);
  readonly #function: string;
  readonly #signal: AbortSignal | undefined;

  constructor(functionName: string, signal: AbortSignal | undefined) {
    this.#function = functionName;
    this.#signal = signal;
  }

  call<Call extends AdminCall>(call: Call): Promise<AdminReplies[Call['operation']]> {
    return this.#invoke(this.#function, call, 'call the admin function');
  }

  /** The call goes to the admin function, unless another of the deployment's is named. */
  examine(call: DoctorCall, functionName: string = this.#function): Promise<Finding[]> {
    return this.#invoke(functionName, call, `call the function ${functionName}`);
  }

  async #invoke<Reply>(FunctionName: string, payload: object, what: string): Promise<Reply> {
    const invoke = new InvokeCommand({ FunctionName, Payload: JSON.stringify(payload) });
    const { Payload, FunctionError } = await this.#client
      .send(invoke, { abortSignal: this.#signal })
      .catch(explainAwsError(what, this.#signal));
    const reply = JSON.parse(Payload!.transformToString());
    if (FunctionError)
      throw remoteError({ name: reply.errorType ?? FunctionError, message: reply.errorMessage });
    return reply;
  }
}
