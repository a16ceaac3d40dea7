// Writes a flow's tree as sagabox-flow(5) text. Histories share the ports and the database, and
// each has flows and types of its own.

export const flowName = (history, role) => (role === "main" ? history : `${history}c`);
export const typeName = (history, role, type) => `in.${flowName(history, role)}.${type}`;

// The table refuses a row that is not `ok`.
const INSERT =
  "'INSERT INTO effect VALUES (:tag, :via, :text, :ok) RETURNING substr(:text, 1, 2) AS id'";

// Every retry falls in a later round than the attempt before it.
const RETRY_DELAY = "--retry-delay 5m";

// `edition` is from migration.mjs.
export function toText(history, flow, edition) {
  const child = flowName(history, "child");
  const words = (...parts) => parts.filter(Boolean).join(" ");
  let isActivated = false;

  // An instance that is resumed stands at what follows its `suspend`, so that must not go away.
  const render = (body) =>
    body.flatMap((statement, index) => [
      ...(isActivated && body[index - 1]?.kind !== "suspend" ? edition.padding() : []),
      ...lines[statement.kind](statement),
    ]);
  const indent = (body) => render(body).map((line) => `    ${line}`);
  const shown = ({ name, variable }) => `"${name} " ++ $${variable}.id`;
  const note = (effect) => `{tag: $m.id, text: ${shown(effect)}}`;
  const row = (effect, via) =>
    `{tag: $m.id, via: "${via}", text: ${shown(effect)}, ok: ${!effect.refused}}`;
  const timeout = (scope) => scope.timeout && `--timeout ${scope.timeout}m`;
  const compensation = (scope) =>
    scope.compensation ? ["compensation", ...indent(scope.compensation)] : [];

  function command(step, isUndo) {
    const { name, variable, by, status, mended, retries } = step;
    const options = words(
      retries && `--retry ${retries}`,
      status && RETRY_DELAY,
      step.once && "--once",
    );
    const program = { worker: "work", run: "sh step", shell: "'. ./step'" }[by];
    const rest = words(
      step.sets && `${variable} =`,
      program,
      `${name} ${status} ${mended} \${$m.id}${edition.mark} $${variable}.id`,
    );
    if (by === "shell") return words("shell", options, rest);
    return words(!isUndo && "run", options, rest);
  }

  const effects = {
    step: command,
    sql: (sql) =>
      words(
        "sql",
        sql.retried && RETRY_DELAY,
        sql.sets && `rows_${sql.variable} =`,
        `books ${INSERT} with`,
        row(sql, "sql"),
      ),
    ask: (ask) => `ask rows_${ask.variable} = ${row(ask, "desk")} to desk`,
    send: (send) =>
      send.acked ? `send ${row(send, "desk")} to desk acked` : `send ${note(send)} to out`,
  };

  function effect(statement) {
    const { kind, variable, sets, undo, undoInDoubt } = statement;
    const made = [effects[kind](statement)];
    if (undo) made.push(words("undo", undoInDoubt && "--in-doubt", effects[undo.kind](undo, true)));
    if (sets && kind !== "step") made.push(`set ${variable} = $rows_${variable}[0]`);
    return made;
  }

  function receive({ variable, type, follows, where, tint }) {
    const filter = { own: "where .tint == $m.tint", constant: `where .tint == ${tint}` }[where];
    return words(
      `receive ${variable} = ${typeName(history, flow.role, type)} by ${edition.key}`,
      !follows && "= $m.key",
      filter,
    );
  }

  function activation() {
    isActivated = true;
    if (flow.role === "child") return "receive m";
    const filter = flow.tint !== undefined && `where .tint == ${flow.tint}`;
    return words(
      `receive m = ${typeName(history, "main", "order")}`,
      flow.convoy && `by ${edition.key}`,
      filter,
    );
  }

  const values = {
    longer: ({ variable }) => `$${variable}.id ++ "+"`,
    join: ({ from }) => from.map((variable) => `$${variable}.id`).join(" ++ "),
    error: () => "$error.name",
    fault: () => "$m.id / 2",
  };

  function condition({ test, remainder }, variable, isFirst) {
    if (test === "else") return "else";
    if (test === "delivered") return 'if delivered("desk")';
    return `${isFirst ? "if" : "elif"} length($${variable}.id) % 3 == ${remainder}`;
  }

  const delay = ({ minutes, until }) =>
    until ? `delay until now() + ${minutes}m` : `delay ${minutes}m${edition.delay}`;

  const lines = {
    step: effect,
    sql: effect,
    ask: effect,
    send: effect,
    activate: () => [activation(), 'set v = {id: "-"}'],
    receive: (statement) => [receive(statement)],
    delay: (statement) => [delay(statement)],
    publish: (statement) => [`publish note ${note(statement)}`],
    log: (statement) => [`log "logged " ++ $m.id ++ " " ++ ${shown(statement)}`],
    set: (statement) => [`set ${statement.variable} = {id: ${values[statement.to](statement)}}`],
    start: () => [`start ${child} $m ++ {id: $m.id ++ "c"}`],
    call: ({ variable, sets }) => [words("call", sets && `${variable} =`, child, "$m")],
    suspend: () => ['suspend "as written"'],
    terminate: () => ['terminate "as written"'],
    hold: () => ["hold"],
    throw: ({ again }) => [again ? "throw" : 'throw boom "as written"'],
    return: ({ variable }) => [`return $${variable}`],
    compensate: ({ name }) => [words("compensate", name)],
    if: ({ variable, arms }) => [
      ...arms.flatMap((arm, i) => [condition(arm, variable, i === 0), ...indent(arm.body)]),
      "end",
    ],
    while: ({ counter, times, body }) => [
      `set ${counter} = 0`,
      `while $${counter} < ${times}`,
      `    set ${counter} = $${counter} + 1`,
      ...indent(body),
      "end",
    ],
    for: ({ variable, jobs, items, body }) => [
      words(
        "for",
        jobs && `-j ${jobs}`,
        `${variable} in [${items.map((id) => `{id: "${id}"}`).join(", ")}]`,
      ),
      ...indent(body),
      "end",
    ],
    parallel: ({ branches }) => [
      "parallel",
      ...branches.flatMap((body) => ["branch", ...indent(body)]),
      "end",
    ],
    listen: ({ arms }) => [
      "listen",
      ...arms.flatMap((arm) => [`on ${lines[arm.kind](arm)}`, ...indent(arm.body)]),
      "end",
    ],
    scope: (scope) => [
      words(
        "scope",
        scope.name,
        scope.type,
        timeout(scope),
        scope.retries && `--retry ${scope.retries} ${RETRY_DELAY}`,
      ),
      ...indent(scope.body),
      ...scope.catches.flatMap(({ faults, body }) => [words("catch", ...faults), ...indent(body)]),
      ...compensation(scope),
      "end",
    ],
  };

  const body = [...render(flow.body), ...compensation(flow)].join("\n");
  const declarations = [
    words("flow", flowName(history, flow.role), flow.type === "atomic" && "atomic", timeout(flow)),
    / work /.test(body) && "worker work sh step",
    / books /.test(body) && "database books sqlite:books.db",
    / to out/.test(body) && "port out",
    / to desk/.test(body) && `port desk sqlite:books.db --sql ${INSERT}`,
  ];
  return `${declarations.filter(Boolean).join("\n")}\n${body}\n`;
}

export const DESK = ["--to", "sqlite:books.db", "--sql", INSERT.slice(1, -1)];
