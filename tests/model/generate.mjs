// Makes up a flow from a seed: as a tree for the model, and as text for scope-run.

function randomFrom(seed) {
  let state = seed * 2654435761 + 1;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return (state >>> 8) % limit;
  };
}

export function generate(seed) {
  const below = randomFrom(seed);
  const chance = (percent) => below(100) < percent;
  let count = 0;

  // `at` says what may stand here: scopes and undos, only steps, and so on.
  const block = (at) => Array.from({ length: 1 + below(at.depth ? 3 : 6) }, () => statement(at));
  const inside = (at, changes) => block({ ...at, depth: at.depth + 1, ...changes });
  const step = (at) => ({
    kind: "step",
    name: `s${++count}`,
    fails: !at.sure && chance(7),
    undo: at.transactional && chance(75),
  });

  function handler(at, names) {
    const body = [step({ sure: true })];
    if (names.length > 0 && chance(30)) body.push({ kind: "compensate", name: names[below(names.length)] });
    if (at.transactional && chance(65)) body.push({ kind: "compensate" });
    return body;
  }

  function scope(at) {
    const type = at.transactional ? ["atomic", "long-running", "long-running", ""][below(4)] : "";
    const body = inside(at, { transactional: type === "long-running", atomic: at.atomic || type === "atomic" });
    const names = body.filter((child) => child.kind === "scope" && child.type).map((child) => child.name);
    const own = { transactional: type === "long-running" };
    const made = { kind: "scope", name: `c${++count}`, type, body };
    if (type !== "atomic" && !at.branch && chance(55))
      made.handler = {
        fault: ["", "", "failed", "boom"][below(4)],
        body: [...handler(own, names), ...(chance(20) ? [{ kind: "rethrow" }] : [])],
      };
    if (type && chance(type === "atomic" ? 80 : 30)) made.compensation = handler(own, names);
    return made;
  }

  function statement(at) {
    const pick = at.depth > 2 ? below(45) : below(100);
    if (pick < 35) return step(at);
    if (pick < 43) return at.branch ? step(at) : { kind: "set" };
    if (pick < 45) return at.branch ? step(at) : { kind: "throw" };
    if (pick < 46 && !at.atomic && !at.branch) return { kind: "hold" };
    if (pick < 75) return scope(at);
    if (at.branch) return step(at);
    if (pick < 85) return { kind: "for", times: 1 + below(3), body: [{ kind: "set" }, ...inside(at)] };
    if (pick < 93 || at.atomic) return { kind: "if", then: inside(at), otherwise: inside(at) };
    return { kind: "parallel", branches: [0, 1].map(() => inside(at, { branch: true })) };
  }

  return block({ depth: 0, transactional: true });
}

const lines = {
  step: ({ name, fails, undo }) => [
    `run ./step ${name} $n ${fails ? 1 : 0}`,
    ...(undo ? [`undo ./step undo-${name} $n 0`] : []),
  ],
  set: () => ["set n = $n + 1"],
  throw: () => ["throw boom"],
  rethrow: () => ["throw"],
  hold: () => ["hold"],
  compensate: ({ name }) => [`compensate ${name ?? ""}`],
  for: ({ times, body }) => [`for pass in [${Array(times).fill(0)}]`, ...indent(body), "end"],
  if: ({ then, otherwise }) => ["if $n % 2 == 0", ...indent(then), "else", ...indent(otherwise), "end"],
  parallel: ({ branches }) => ["parallel", ...branches.flatMap((body) => ["branch", ...indent(body)]), "end"],
  scope: ({ name, type, body, handler, compensation }) => [
    `scope ${name} ${type}`,
    ...indent(body),
    ...(handler ? [`catch ${handler.fault}`, ...indent(handler.body)] : []),
    ...(compensation ? ["compensation", ...indent(compensation)] : []),
    "end",
  ],
};

const render = (body) => body.flatMap((statement) => lines[statement.kind](statement));
const indent = (body) => render(body).map((line) => `    ${line}`);

export const toText = (name, body) =>
  [`flow ${name}`, "receive m = go", "set n = 0", ...render(body), ""].join("\n");
