// The statements of sagabox-flow(5), written from that page and sharing nothing with the product.
//
// Each thread of an instance is a generator. It yields what it needs before it can go on, and
// world.mjs decides which thread gets that next:
//
//   turn      nothing, but another thread may come first
//   effect    that this text is the next one that was seen on this channel
//   outcome   the end of the command that it has started
//   event     one of these messages, or this time
//   delivery  the port's answer to this parcel
//   join      the end of a branch
//   calm      that none of these threads is in the middle of an undo
//   person    a repair
//
// `at` is where a statement stands: its instance, thread and variables, the `children` list that
// its commits go to, and the `frame` of the scope around it.

import {
  Fault,
  LAST_TURN,
  Retries,
  TURN,
  commit,
  handlerOf,
  pause,
  raise,
  retryOrRaise,
} from "./faults.mjs";
import { deliver, output, send, show, shown, sql, step } from "./steps.mjs";

class Return {
  constructor(value) {
    this.value = value;
  }
}

// Undoes these records, or those with this name, last first.
export function* undo(records, at, name) {
  const { instance, thread } = at;
  thread.undoing++;
  for (const record of [...records].sort((a, b) => b.time - a.time)) {
    if (record.undone || record.time < instance.hold || (name && record.name !== name)) continue;
    const isWhole = record.began > instance.hold;
    record.undone = isWhole;
    if (record.block && isWhole) {
      const { vars, role, children: own, parcels } = record;
      const frame = { isUndo: true };
      yield* run(record.block, {
        instance,
        thread,
        role,
        vars: { ...vars },
        children: [],
        own,
        parcels,
        frame,
        isUndo: true,
      });
      instance.undone++;
    } else {
      yield* undo(record.children, at);
    }
  }
  thread.undoing--;
}

// Runs a scope's body, and gives back the `return` that ended it, if one did.
function* bodyOf(scope, at) {
  try {
    yield* run(scope.body, at);
  } catch (thrown) {
    if (thrown instanceof Return) return thrown;
    throw thrown;
  }
}

// One attempt at an atomic scope. It throws with the variables as they were.
function* transaction(scope, at) {
  const { instance, thread } = at;
  const held = { statements: [], outputs: [], parcels: [] };
  let before = { ...at.vars };
  thread.isAtomic = true;
  try {
    const returned = yield* bodyOf(scope, { ...at, held, frame: { scope } });
    if (held.statements.some(({ refused }) => refused)) throw new Fault("sql");
    for (const { text } of held.statements) yield* show("sql", text);
    for (const action of held.outputs) yield* action();
    before = {};
    return { returned, parcels: held.parcels };
  } finally {
    Object.assign(at.vars, before);
    thread.isAtomic = false;
    instance.world.count(before.v ? "rollback" : "atomic");
  }
}

function* atomic(scope, at, name) {
  const retries = new Retries(scope.retries ?? 0, at);
  for (;;) {
    yield TURN;
    const began = ++at.instance.clock;
    let result;
    try {
      result = yield* transaction(scope, at);
    } catch (fault) {
      if (!(fault instanceof Fault)) throw fault;
      if (fault.name === "interrupted") continue;
      if (fault.frame) throw fault; // The time-out of a scope around this one is not retried.
      yield* retryOrRaise(retries, fault.name, at);
      continue;
    }
    commit(at, { name, began, block: scope.compensation, parcels: result.parcels });
    yield* deliver(result.parcels, at);
    yield { ...TURN, commits: true }; // The scope around it may be next to commit.
    return result.returned;
  }
}

function* scopeOf(scope, at, name = scope.name) {
  if (scope.type === "atomic") return yield* atomic(scope, at, name);
  const { instance, thread } = at;
  const began = ++instance.clock;
  const children = [];
  const frame = {
    scope,
    parent: at.frame,
    thread,
    undoing: thread.undoing,
    slack: 0,
    deadline: instance.world.now + (scope.timeout ?? Infinity),
  };
  let returned, caught;
  let isLeft = true;
  if (!at.isUndo) instance.open.add(children);
  thread.frames.push(frame);
  try {
    returned = yield* bodyOf(scope, { ...at, children, frame });
    isLeft = false;
  } catch (fault) {
    if (fault.frame === frame) fault.frame = undefined;
    if (!(fault instanceof Fault) || fault.frame || !handlerOf(scope, fault)) throw fault;
    caught = fault;
    isLeft = false;
  } finally {
    thread.frames.pop();
    instance.open.delete(children);
    if (isLeft) thread.left.push(...children);
  }
  if (!caught) {
    if (scope.type) commit(at, { name, began, block: scope.compensation, children });
    return returned;
  }

  // The children stay within reach of compensate(1) until the catch block has ended.
  if (!at.isUndo) instance.open.add(Object.assign(children, { isCaught: true }));
  try {
    const inner = thread.left.splice(0);
    if (!at.isUndo) instance.kept.add(inner);
    yield* undo(inner, at);
    yield TURN; // Another branch's fault may stop this one before its catch block does anything.
    yield* run(handlerOf(scope, caught).body, { ...at, own: children, caught });
  } finally {
    instance.open.delete(children);
    if (instance.hold > began) instance.kept.add(children);
  }
}

// Runs these bodies as threads, `most` at a time. The first to fault stops the others.
function* fork(passes, most, at) {
  const { instance, thread } = at;
  const waiting = [...passes];
  while (waiting.length > 0 || thread.branches.length > 0) {
    while (waiting.length > 0 && thread.branches.length < most) {
      const { body, vars } = waiting.shift();
      instance.spawn((branch) => run(body, { ...at, vars, thread: branch }), thread);
    }
    const fault = yield { need: "join" };
    if (!fault) continue;
    yield { need: "calm", threads: thread.branches, isStopping: true };
    instance.stopBranches(thread);
    throw fault;
  }
}

function* wait(arms, at) {
  const delay = arms.find(({ kind }) => kind === "delay");
  const receives = arms.filter((arm) => arm !== delay);
  const taken = yield { ...pause(at, delay?.minutes ?? Infinity), receives, role: at.role, delay };
  if (taken) at.vars[taken.arm.variable] = taken.message.tag;
  yield TURN;
  yield* run((taken?.arm ?? delay).body ?? [], at);
}

const values = {
  longer: ({ variable }, at) => `${at.vars[variable]}+`,
  join: ({ from }, at) => from.map((variable) => at.vars[variable]).join(""),
  error: (_, at) => at.caught.name,
};

const tests = {
  length: ({ remainder }, value) => value.length % 3 === remainder,
  delivered: (_arm, _value, at) => at.parcels.some(({ answer }) => answer === "ack"),
  else: () => true,
};

// Each of these returns what its statement yields, if anything.
const statements = {
  step,
  sql,
  send,
  ask: send,
  publish: send,
  activate: (_, at) => void (at.vars.v = "-"),
  hold: (_, { instance }) => void (instance.hold = ++instance.clock),
  log: (statement, at) => show("log", shown(statement, at)),
  start: (_, at) => output(at, () => (at.instance.world.startChild(at.instance), [])),
  receive: (statement, at) => wait([statement], at),
  delay: (statement, at) => wait([statement], at),
  listen: ({ arms }, at) => wait(arms, at),
  compensate: ({ name }, at) => undo(at.own, at, name),
  parallel: ({ branches }, at) =>
    fork(
      branches.map((body) => ({ body, vars: at.vars })),
      Infinity,
      at,
    ),
  if: ({ variable, arms }, at) =>
    run(arms.find((arm) => tests[arm.test](arm, at.vars[variable], at))?.body ?? [], at),

  *set(statement, at) {
    while (statement.to === "fault") yield* raise("expression", at);
    at.vars[statement.variable] = values[statement.to](statement, at);
  },
  *while({ times, body }, at) {
    for (let pass = 0; pass < times; pass++) yield* run(body, at);
  },
  *for({ variable, jobs, items, body }, at) {
    if (jobs)
      return yield* fork(
        items.map((item) => ({ body, vars: { ...at.vars, [variable]: item } })),
        jobs,
        at,
      );
    for (const item of items) {
      at.vars[variable] = item;
      yield* run(body, at);
    }
  },
  *scope(scope, at) {
    const returned = yield* scopeOf(scope, at);
    if (returned) throw returned;
  },
  *call({ variable, sets }, at) {
    const returned = yield* scopeOf(
      at.instance.world.child,
      { ...at, vars: {}, role: "child" },
      "",
    );
    if (sets) at.vars[variable] = returned.value;
  },
  *throw({ again }, at) {
    for (;;) yield* raise(again ? at.caught.name : "boom", at, { isThrow: true });
  },
  return({ variable }, at) {
    throw new Return(at.vars[variable]);
  },
  *suspend(_, { instance }) {
    yield LAST_TURN;
    instance.cutShort(instance.threads);
    yield { need: "person", resumes: true, reason: "as written" };
  },
  *terminate(_, { instance }) {
    yield LAST_TURN;
    instance.cutShort(instance.threads);
    yield { need: "end", state: "terminated" };
  },
};

function* run(body, at) {
  for (const statement of body) yield* statements[statement.kind](statement, at) ?? [];
}

// The first thread of an instance.
export function* main(flow, instance, thread) {
  const at = { instance, thread, role: flow.role, vars: {}, children: [] };
  instance.open.add(at.children);
  try {
    yield* scopeOf(flow, at);
    yield { need: "end", state: "completed" };
  } catch (fault) {
    if (!(fault instanceof Fault)) throw fault;
    yield* undo([...thread.left.splice(0), ...at.children], at);
    yield { need: "person" };
  }
}
