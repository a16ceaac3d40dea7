// Makes up flows, as trees that text.mjs writes out and interpreter.mjs runs.
//
// A flow has its activating message in $m, and one working variable, which steps, receives and
// loops set and every effect shows. Each branch has a working variable of its own, as a step that
// is repeated after a kill could otherwise be given other arguments.

import { ROUNDS } from "./calendar.mjs";

const FAULTS = ["failed", "timeout", "delivery", "expression", "sql", "boom"];

// What a history leans towards. A flow with a little of everything would seldom get far.
export function makeStyle(random) {
  const crowded = random.chance(15);
  return {
    crowded, // Several instances wait on one key, for replies that `where` tells apart.
    failing: random.pick([0, 8, 15, 25]),
    waiting: crowded ? 4 : random.pick([0, 0, 1, 1, 3, 6]),
    branching: random.pick([0, 1, 2]),
    failingUndos: random.chance(25),
    processes: random.chance(8),
    hasChild: random.chance(25),
  };
}

// `role` is "main", or "child" for the flow that main ones call and start.
export function makeFlow(random, style, role) {
  const { below, chance, pick, some, weighted } = random;
  const atomicFlow = chance(10);
  const convoy = role === "main" && !atomicFlow && chance(30);
  const awaits = new Set(); // The types of its later receives.
  let count = 0;
  let room = role === "main" ? 6 + below(16) : 5;

  const named = (letter) => `${letter}${++count}`;
  const mayFail = (at) => (!at.undoing || style.failingUndos) && style.failing > 0;
  const fails = (at) => mayFail(at) && chance(style.failing);

  // Rounds are whole hours apart, so nothing that ends near the half hour is a close call. A delay
  // ends just before or just after a time-out, since in a tie either of them may be first.
  const timeout = () => pick([30, 90, 150]);
  const minutes = () => pick([27, 93, 147]);

  // `at` says what surrounds a statement, and so what may stand there.
  function block(at, changes = {}) {
    const inner = { ...at, depth: at.depth + 1, ...changes };
    const body = [];
    for (let left = inner.depth > 1 ? 1 + below(3) : 2 + below(6); left > 0; left--) {
      room--;
      body.push(...[makers[weighted(weights(inner))](inner)].flat());
      if (room <= 0 || ["throw", "return", "terminate"].includes(body.at(-1).kind)) break;
    }
    return body;
  }

  function weights(at) {
    const nests = at.depth < 4 && room > 0;
    const waits = !at.atomic && (!at.undoing || style.failingUndos);
    const hasChild = role === "main" && style.hasChild;
    return {
      step: 40,
      sql: 10,
      send: 12,
      publish: 4,
      log: 3,
      set: 8,
      start: hasChild && 6,
      ask: waits && 4,
      call: hasChild && waits && at.transactional && 12,
      receive: waits && 8 * style.waiting,
      listen: waits && nests && 3 * style.waiting,
      delay: waits && 2 * style.waiting,
      suspend: waits && 2,
      hold: !at.atomic && !at.undoing && 2,
      throw: mayFail(at) && at.depth > 1 && 4,
      miscalculate: mayFail(at) && 1,
      return: !at.undoing && !at.branch && at.depth > 1 && 2,
      terminate: at.depth > 1 && 1,
      compensate: Boolean(at.own) && !at.atomic && 20,
      scope: nests && 30,
      if: nests && 6,
      while: nests && 3,
      for: nests && 6,
      parallel: nests && 5 * style.branching,
    };
  }

  // A failing step has this status in every round before `mended`.
  function command(at) {
    const failing = fails(at);

    // The model has no wait for a retry inside an atomic scope, and an undo retries all but 65.
    const statuses = at.atomic && at.undoing ? [65] : [1, 1, at.atomic ? 1 : 75, 65, 76];
    return {
      kind: "step",
      name: named(at.atomic ? "a" : "s"),
      variable: at.variable,
      by: style.processes ? pick(["worker", "run", "shell"]) : "worker",
      status: failing ? pick(statuses) : 0,
      mended: failing ? 1 + below(ROUNDS) : 0,
      retries: failing && !at.atomic && chance(30) ? 1 + below(2) : undefined,
    };
  }

  const effect = (kind, at, more) => ({ kind, name: named("s"), variable: at.variable, ...more });
  const sql = (at) => effect("sql", at, { refused: fails(at), retried: at.undoing && !at.atomic });

  function withUndo(step, at) {
    if (!at.transactional || !chance(70)) return step;
    const inner = { ...at, undoing: true };
    const undo = pick([
      () => command(inner),
      () => command(inner),
      () => effect("send", inner),
      () => sql({ ...inner, atomic: false }),
    ])();
    return { ...step, undo, undoInDoubt: step.kind === "step" && !step.sets && chance(30) };
  }

  function receive(at) {
    const follows = convoy && chance(70);
    const type = follows && chance(70) ? "order" : "reply";
    awaits.add(type);
    return {
      kind: "receive",
      variable: at.variable,
      type,
      follows,
      where: weighted({ none: 3, own: style.crowded ? 20 : 3, constant: 1 }),
      tint: below(2),
    };
  }

  // The names that `compensate` can give, for the children of a scope with this body.
  const childNames = (body) =>
    body.flatMap((child) => {
      if (child.kind === "scope" && child.type) return [child.name];
      return child.undo && child.by === "worker" && !child.sets ? [child.name] : [];
    });

  function catches(at, own) {
    const chosen = pick([
      [[]],
      [[]],
      [["failed", "boom"]],
      [[pick(FAULTS)], []],
      [["timeout", "delivery", "sql"]],
    ]);
    return chosen.map((faults) => {
      const body = block(at, { own, catching: true });
      if (own && chance(50)) body.unshift({ kind: "compensate" });
      if (chance(30)) body.unshift({ kind: "set", variable: at.variable, to: "error" });
      return { faults, body };
    });
  }

  function compensation(at, type, body) {
    const own = type === "atomic" ? undefined : childNames(body);
    const changes = { own, undoing: true, transactional: true, atomic: false, catching: false };
    const made = block(at, changes);
    if (type === "atomic" && body.some(({ acked }) => acked))
      made.unshift({
        kind: "if",
        arms: [{ test: "delivered", body: [command({ ...at, ...changes })] }],
      });
    return made;
  }

  function scope(at, type, name = named("c")) {
    const atomic = type === "atomic";
    const changes = {
      transactional: type === "long-running",
      atomic: at.atomic || atomic,
      own: undefined,
    };
    const made = { kind: "scope", name, type, body: block(at, changes), catches: [] };
    if (!changes.atomic && chance(8 * style.waiting)) made.timeout = timeout();
    if (type && chance(atomic ? 70 : 30)) made.compensation = compensation(at, type, made.body);
    if (at.depth === 0) return made;
    if (atomic && chance(25)) made.retries = 1 + below(2);
    if (!atomic && chance(50)) made.catches = catches(at, type ? childNames(made.body) : undefined);
    return made;
  }

  function parallel(at) {
    const variables = some(2, 3, () => named("v"));
    return [
      ...variables.map((variable) => ({ kind: "set", variable, to: "join", from: [at.variable] })),
      {
        kind: "parallel",
        branches: variables.map((variable) => block(at, { variable, branch: true })),
      },
      { kind: "set", variable: at.variable, to: "join", from: variables },
    ];
  }

  function loop(at) {
    const jobs = chance(15 * style.branching) ? 2 : 0;
    const items = chance(10) ? [] : some(1, 3, (i) => "abc".slice(0, i + 1));
    return {
      kind: "for",
      variable: at.variable,
      jobs,
      items,
      body: block(at, { branch: at.branch || jobs > 0 }),
    };
  }

  function conditional(at) {
    const arms = some(1, 2, (remainder) => ({ test: "length", remainder, body: block(at) }));
    if (chance(50)) arms.push({ test: "else", body: block(at) });
    return { kind: "if", variable: at.variable, arms };
  }

  function listen(at) {
    const arms = some(1, 2, () => ({ ...receive(at), body: block(at) }));
    if (arms.length === 1 || chance(50))
      arms.push({ kind: "delay", minutes: minutes(), body: block(at) });
    return { kind: "listen", arms };
  }

  const makers = {
    step: (at) => withUndo({ ...command(at), sets: chance(25), once: !at.atomic && chance(6) }, at),
    sql: (at) => withUndo({ ...sql(at), sets: !at.atomic && chance(30) }, at),
    ask: (at) => withUndo(effect("ask", at, { refused: fails(at), sets: true }), at),
    send(at) {
      if (chance(50) || (at.undoing && !style.failingUndos)) return effect("send", at);
      return withUndo(effect("send", at, { acked: true, refused: fails(at) }), at);
    },
    publish: (at) => effect("publish", at),
    log: (at) => effect("log", at),
    set: ({ variable }) => ({ kind: "set", variable, to: "longer" }),
    miscalculate: ({ variable }) => ({ kind: "set", variable, to: "fault" }),
    start: () => ({ kind: "start" }),
    call: ({ variable }) => ({ kind: "call", variable, sets: chance(60) }),
    delay: () => ({ kind: "delay", minutes: minutes(), until: chance(25) }),
    suspend: () => ({ kind: "suspend" }),
    hold: () => ({ kind: "hold" }),
    throw: (at) => ({ kind: "throw", again: at.catching && chance(60) }),
    return: ({ variable }) => ({ kind: "return", variable }),
    terminate: () => ({ kind: "terminate" }),
    compensate: ({ own }) => ({
      kind: "compensate",
      name: own.length > 0 && chance(50) ? pick(own) : undefined,
    }),
    scope: (at) =>
      scope(at, at.transactional ? pick(["atomic", "long-running", "long-running", ""]) : ""),
    while: (at) => ({ kind: "while", counter: named("i"), times: below(3), body: block(at) }),
    if: conditional,
    for: loop,
    parallel,
    receive,
    listen,
  };

  const top = scope({ depth: 0, variable: "v" }, atomicFlow ? "atomic" : "long-running", role);
  if (role === "child" && top.body.at(-1).kind !== "return")
    top.body.push({ kind: "return", variable: "v" });

  if (style.crowded && !atomicFlow) top.body.unshift(receive({ variable: "v" }));

  // The activating receive may stand inside an opening scope.
  const [first] = top.body;
  const opens = first.kind === "scope" && !(convoy && first.type === "atomic") && chance(30);
  (opens ? first : top).body.unshift({ kind: "activate" });
  return {
    ...top,
    role,
    convoy,
    awaits,
    tint: role === "main" && chance(20) ? below(2) : undefined,
  };
}
