// What an instance commits, and where a fault goes: rules 3 to 7 of sagabox-flow(5).

import { DAY } from "./calendar.mjs";

export class Fault {
  constructor(name, frame) {
    this.name = name;
    this.frame = frame; // A time-out passes by the catches inside its own scope.
  }
}

export const TURN = { need: "turn" };
export const LAST_TURN = { need: "turn", stopsOthers: true };
const RETRY_DELAY = 5;
const RETRY_FOR = 3 * DAY;

export const handlerOf = (scope, fault) =>
  scope.catches.find(({ faults }) => faults.length === 0 || faults.includes(fault.name));
export const pause = (at, minutes) => ({
  need: "event",
  receives: [],
  began: at.instance.world.now,
  until: at.instance.world.now + minutes,
});

// Counts failures, of which resuming the instance forgives all.
export class Retries {
  constructor(most, at) {
    Object.assign(this, { most, at, used: 0, resumes: at.instance.resumes });
  }

  forgive() {
    const { resumes } = this.at.instance;
    if (resumes !== this.resumes) Object.assign(this, { used: 0, since: undefined, resumes });
  }

  // The wait before the next retry, or nothing if none is left.
  next() {
    this.forgive();
    return this.used < this.most && pause(this.at, RETRY_DELAY << this.used++);
  }

  // The same after status 75, which is not counted.
  whileUnavailable() {
    const { now } = this.at.instance.world;
    this.forgive();
    this.since ??= now;
    return now < this.since + RETRY_FOR && pause(this.at, RETRY_DELAY);
  }
}

export function commit(at, record) {
  const time = ++at.instance.clock;
  const made = { began: time, time, children: [], vars: { ...at.vars }, role: at.role, ...record };
  at.children.push(made);
  return made;
}

export const commitStep = (step, at) =>
  step.undo && commit(at, { name: !step.sets && step.name, block: [step.undo] });
const hasUndos = (record) =>
  !record.undone && Boolean(record.block || record.children.some(hasUndos));

// The frame at which a fault stops: a scope that catches it or rolls back, an undo, or none.
function barrierOf(fault, frame) {
  while (frame && !frame.isUndo && frame.scope.type !== "atomic" && !handlerOf(frame.scope, fault))
    frame = frame.parent;
  return frame;
}

// Stops the instance's commands if nothing catches the fault. Says whether it then undoes nothing,
// and so is suspended where it stands.
export function staysPut(fault, frame, instance) {
  const barrier = barrierOf(fault, frame);
  if (barrier && !barrier.isUndo) return false;
  instance.cutShort(instance.threads);
  if (barrier || instance.hold > 0 || !instance.exposed.flat().some(hasUndos)) return true;
  for (const children of instance.open) instance.kept.add(children);
  return false;
}

// Raises a fault where it happens. It returns a person's answer if the instance stayed there, and
// "again" if the instance was meanwhile stopped by another branch, and resumed.
export function* raise(name, at, stop = {}) {
  const fault = new Fault(name);
  const { resumes } = at.instance;
  yield LAST_TURN;
  if (!barrierOf(fault, at.frame)) yield { need: "calm", threads: at.instance.threads };
  if (at.instance.resumes !== resumes) return "again";
  if (!staysPut(fault, at.frame, at.instance)) throw fault;
  return yield { need: "person", resumes: true, reason: name, ...stop };
}

export function* retryOrRaise(retries, name, at) {
  const wait = retries.next();
  if (wait) yield wait;
  else yield* raise(name, at, { isThrow: name === "boom" });
}
