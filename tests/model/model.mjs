// The rules of scopes, as a small interpreter that shares nothing with the product.
// It yields each step that is to run. Only `parallel` leaves a choice, which `peek` settles
// by giving the step that really came next.

class Fault {
  constructor(name) {
    this.name = name;
  }
}

export function* model(flow, peek, outcome) {
  let clock = 0;
  let hold = 0;
  let left = []; // the committed children of the scopes that a fault has passed out of

  function* undo(records, name) {
    for (const record of [...records].sort((a, b) => b.at - a.at)) {
      if (record.undone || record.at < hold || (name && record.name !== name)) continue;
      if (record.block && record.began > hold) {
        yield* run(record.block, { vars: { ...record.vars }, children: [], own: record.children });
        outcome.undone++;
      } else {
        yield* undo(record.children);
      }
      record.undone = record.began > hold;
    }
  }

  function commit(at, name, began, block, children) {
    at.children.push({ name, began, at: ++clock, block, children, vars: { ...at.vars } });
  }

  function* scope({ name, type, body, handler, compensation }, at) {
    const began = ++clock;
    const before = { ...at.vars };
    const children = [];
    let stopped = true;
    try {
      yield* run(body, { ...at, children });
      stopped = false;
    } catch (fault) {
      if (type === "atomic") Object.assign(at.vars, before);
      if (!handler || (handler.fault && handler.fault !== fault.name)) throw fault;
      stopped = false;
      yield* undo(left.splice(0));
      return yield* run(handler.body, { ...at, own: children, fault });
    } finally {
      if (stopped) left.push(...children);
    }
    if (type) commit(at, name, began, compensation, children);
  }

  function* parallel(branches, at) {
    const threads = branches.map((body) => ({ steps: run(body, at) }));
    try {
      for (const thread of threads) thread.next = thread.steps.next();
      for (let live; (live = threads.filter(({ next }) => !next.done)).length > 0; ) {
        const thread = live.find(({ next }) => next.value === peek()) ?? live[0];
        yield thread.next.value;
        thread.next = thread.steps.next();
      }
    } finally {
      for (const thread of threads) thread.steps.return();
    }
  }

  const actions = {
    *step({ name, fails, undo }, at) {
      yield `${name} ${at.vars.n}`;
      if (fails) throw new Fault("failed");
      if (undo) commit(at, name, ++clock, [{ kind: "step", name: `undo-${name}` }], []);
    },
    *set(_, at) {
      at.vars.n++;
    },
    *throw() {
      throw new Fault("boom");
    },
    *rethrow(_, at) {
      throw at.fault;
    },
    *hold() {
      hold = ++clock;
    },
    *for({ times, body }, at) {
      while (times-- > 0) yield* run(body, at);
    },
    if: ({ then, otherwise }, at) => run(at.vars.n % 2 === 0 ? then : otherwise, at),
    compensate: ({ name }, at) => undo(at.own, name),
    parallel: ({ branches }, at) => parallel(branches, at),
    scope,
  };

  function* run(body, at) {
    for (const statement of body) yield* actions[statement.kind](statement, at);
  }

  const children = [];
  outcome.undone = 0;
  outcome.state = "completed";
  try {
    yield* run(flow, { vars: { n: 0 }, children });
  } catch (fault) {
    if (!(fault instanceof Fault)) throw fault;
    outcome.state = "suspended";
    if (!hold) yield* undo([...left, ...children]);
  }
}
