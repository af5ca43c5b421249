// Interprets the template's state machines, each with its own role.
import { StateMachine } from 'aws-local-stepfunctions';
// It gives Node 20 what the interpreter needs.
import '../../../lib/surfaces/local/interpreter.js';

const MAX_PAYLOAD_BYTES = 256 * 1024;
const PAUSE_MS = 100;

const named = (name, message) => Object.assign(new Error(message), { name });
const statesOf = ({ States }) =>
  Object.entries(States).flatMap((entry) => [
    entry,
    ...(entry[1].ItemProcessor ? statesOf(entry[1].ItemProcessor) : []),
  ]);

/** Only the states that were entered, once the execution has ended. */
async function historyOf(eventLogs) {
  const events = [];
  for await (const { type, state } of eventLogs)
    if (type === 'StateEntered')
      events.push({ stateEnteredEventDetails: { name: state.name, input: JSON.stringify(state.input) } });
  return events;
}

/** `onEnd` gets each execution that has ended. */
export function startStepFunctions(template, guard, functions, onEnd) {
  const machines = new Map(template.all('StepFunctions::StateMachine').map((each) => [each.ref, each]));
  const executions = new Map();
  const running = new Map();
  const histories = new Map();

  async function runTask({ RoleArn }, { Resource }, payload) {
    if (Resource.endsWith(':states:startExecution')) {
      if (!guard.allows(RoleArn, 'states:StartExecution', payload.StateMachineArn))
        throw named('States.Permissions', Resource);
      return { ExecutionArn: start(payload.StateMachineArn, JSON.stringify(payload.Input)).executionArn };
    }
    if (!guard.allows(RoleArn, 'lambda:InvokeFunction', Resource))
      throw named('States.Permissions', Resource);
    const { failed, body } = await functions.invoke(Resource, JSON.stringify(payload));
    if (failed) throw named(JSON.parse(body).errorType, body);
    if (Buffer.byteLength(body) > MAX_PAYLOAD_BYTES) throw named('States.DataLimitExceeded', Resource);
    return JSON.parse(body);
  }

  function interpret(machine, execution) {
    const definition = JSON.parse(machine.DefinitionString);
    const input = JSON.parse(execution.input);
    const StartTime = new Date(execution.startDate * 1000).toISOString();
    // The interpreter gives an execution no id.
    const context = { Id: execution.executionArn, Input: input, StartTime, RedriveCount: 0 };
    const handlers = statesOf(definition).map(([name, state]) => [
      name,
      (payload) => runTask(machine, state, name === 'Plan' ? { ...payload, execution: context } : payload),
    ]);
    const pauses = Object.fromEntries(handlers.map(([name]) => [name, PAUSE_MS]));
    const overrides = {
      taskResourceLocalHandlers: Object.fromEntries(handlers),
      waitTimeOverrides: pauses,
      retryIntervalOverrides: pauses,
    };
    return new StateMachine(definition, { validationOptions: { noValidate: true } }).run(input, {
      overrides,
    });
  }

  function start(stateMachineArn, input, name = crypto.randomUUID()) {
    if (!/^[\w-]{1,80}$/.test(name)) throw named('InvalidName', name);
    const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
    if (executions.has(executionArn)) throw named('ExecutionAlreadyExists', name);
    const execution = {
      executionArn,
      stateMachineArn,
      name,
      input,
      status: 'RUNNING',
      startDate: Date.now() / 1000,
    };
    executions.set(executionArn, execution);
    const { result, abort, eventLogs } = interpret(machines.get(stateMachineArn), execution);
    histories.set(executionArn, historyOf(eventLogs));
    const ended = result
      .then(
        (output) => ({ status: 'SUCCEEDED', output: JSON.stringify(output) }),
        (error) => ({ status: 'FAILED', error: error.cause?.name, cause: error.cause?.message }),
      )
      .then((ending) => running.has(executionArn) && onEnd(Object.assign(execution, ending)))
      .finally(() => running.delete(executionArn));
    running.set(executionArn, { ended, abort });
    return execution;
  }

  return {
    executions,
    start,
    operations: {
      StartExecution: ({ stateMachineArn, input, name }) => start(stateMachineArn, input, name),
      DescribeExecution: ({ executionArn }) => executions.get(executionArn),
      DescribeStateMachine: ({ stateMachineArn }) => ({
        definition: machines.get(stateMachineArn).DefinitionString,
      }),
      GetExecutionHistory: async ({ executionArn, reverseOrder }) => {
        const events = await histories.get(executionArn);
        return { events: reverseOrder ? events.toReversed() : events };
      },
      ListExecutions: ({ stateMachineArn }) => ({
        executions: [...executions.values()]
          .filter((each) => each.stateMachineArn === stateMachineArn)
          .reverse(),
      }),
    },
    /** Resolves once nothing runs, including what was started meanwhile. */
    async settle() {
      while (running.size > 0) await Promise.all(Array.from(running.values(), ({ ended }) => ended));
    },
    stop() {
      for (const { abort } of running.values()) abort();
      running.clear();
    },
  };
}
