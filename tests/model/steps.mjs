// The statements that have an effect outside the instance, as threads of interpreter.mjs run them.

import { LAST_TURN, Retries, TURN, commitStep, raise, retryOrRaise } from "./faults.mjs";

const UNDO_RETRIES = 3;

export const shown = ({ name, variable }, at) => `${name} ${at.vars[variable]}`;

// What will be seen if a step that is about to commit is undone. The search takes it as a hint.
function undoOf({ undo, sets, name, kind }, at) {
  if (!undo) return undefined;
  const text = sets && kind === "step" ? `${undo.name} ${name}` : shown(undo, at);
  return { channel: undo.kind === "send" ? "out" : undo.kind, text };
}

export function* show(channel, text) {
  yield { need: "effect", channel, text };
}

// Runs a command until it has succeeded, or a person says so.
export function* step(statement, at) {
  try {
    yield* attempts(statement, at);
  } finally {
    at.thread.denyDoubt = undefined;
  }
}

function* attempts(statement, at) {
  const { status, mended, once, undo, undoInDoubt } = statement;
  const { instance } = at;
  const doubt = {};
  const tried = {}; // It gets the key that every attempt must have.
  let record;

  // While its outcome is unknown, a step is either undone like any other, or listed.
  function setDoubt(value) {
    if (record) record.undone = true;
    instance.doubts.delete(doubt);
    if (value && undoInDoubt) record = commitStep(statement, at);
    else if (value && undo) instance.doubts.add(doubt);
  }

  at.thread.denyDoubt = () => setDoubt(false);
  const retries = new Retries(statement.retries ?? (at.isUndo ? UNDO_RETRIES : 0), at);
  for (;;) {
    let answer = yield {
      need: "effect",
      channel: "step",
      text: shown(statement, at),
      isCommand: true,
      tried,
      once,
    };
    if (answer === undefined)
      answer = yield {
        need: "outcome",
        once,
        tried,
        commits: Boolean(undo),
        undo: undoOf(statement, at),
      };
    if (answer === "cut") {
      setDoubt(true);
      yield TURN;
      if (!once) continue;
    }
    const result = answer ? 76 : instance.world.round.number < mended ? status : 0;
    if (result === 0) break;

    // The attempt before this one may have been killed, and a failure does not tell its outcome.
    const wasKilled = undo && instance.world.round.kills && instance.world.choose([false, true]);
    const stop = { doubt, skips: !statement.sets };
    if (result === 76 && once) {
      setDoubt(true);
      yield LAST_TURN;
      instance.cutShort(instance.threads);
      answer = yield { need: "person", resumes: true, reason: "in doubt", ...stop };
    } else {
      if (result === 76 || wasKilled) setDoubt(true);
      const wait = result === 75 ? retries.whileUnavailable() : result !== 65 && retries.next();
      if (wait) {
        yield wait;
        continue;
      }
      answer = yield* raise("failed", at, stop);
    }
    if (answer === "skip") break;
    if (answer !== "again") setDoubt(false);
  }
  setDoubt(false);
  if (statement.sets) at.vars[statement.variable] = statement.name;
  commitStep(statement, at);
  yield TURN;
}

// A step that answers with rows sets a variable of its own, and the next line takes the first.
function* finishQuery(statement, at, text) {
  yield TURN;
  if (statement.sets) at.vars[statement.variable] = text.slice(0, 2);
}

export function* sql(statement, at) {
  const text = shown(statement, at);
  if (at.held) return at.held.statements.push({ text, refused: statement.refused });
  const retries = new Retries(at.isUndo ? UNDO_RETRIES : 0, at);
  while (statement.refused) yield* retryOrRaise(retries, "sql", at);
  const isAskedAgain = Boolean(statement.undo) && !statement.undoInDoubt;
  yield { need: "effect", channel: "sql", text, isAskedAgain };

  // It has committed, even if it is now cut short.
  const { instance } = at;
  const answer = yield { need: "outcome", commits: true, isAskedAgain, undo: undoOf(statement, at) };
  const record = commitStep(statement, at);

  // After a kill, the instance may learn of the commit only when it goes on and asks again. The
  // statement then takes its place among the undos.
  if (answer === "cut" && record && instance.world.round.kills) {
    yield { ...TURN, commits: true };
    if (instance.world.choose([false, true])) record.began = record.time = ++instance.clock;
  }
  yield* finishQuery(statement, at, text);
}

// Releases parcels to the port one by one. `delivered` is called even if the wait is cut short.
export function* deliver(parcels, at, delivered) {
  for (const parcel of parcels) {
    for (;;) {
      parcel.answer = undefined;
      yield { need: "delivery", parcel, delivered };
      if (parcel.answer === "ack") break;
      yield* raise("delivery", at);
    }
  }
}

export function* send(statement, at) {
  const text = shown(statement, at);
  if (statement.kind !== "ask" && !statement.acked)
    return yield* output(at, () => show("out", text));
  const parcel = { text, refused: statement.refused, hasUndo: Boolean(statement.undo) };
  if (at.held) return at.held.parcels.push(parcel);
  yield* deliver([parcel], at, () => commitStep(statement, at));
  yield* finishQuery(statement, at, text);
}

// Does something now or, in an atomic scope, when that commits.
export function* output(at, action) {
  if (at.held) at.held.outputs.push(action);
  else yield* action();
}
