// An instance in the model: its threads, what it has committed, and what a person can do to it.

import { Fault, staysPut } from "./faults.mjs";
import { main, undo } from "./interpreter.mjs";

const FIRST_TURN = { need: "turn", isNew: true };

export const family = (thread) => [thread, ...thread.branches.flatMap(family)];

export class Instance {
  // `message` has the tag that the instance's effects carry.
  constructor(world, flow, message) {
    Object.assign(this, { world, message, tag: message.tag, role: flow.role });
    this.doubts = new Set(); // These outlast a restart.
    this.begin(flow);
  }

  begin(flow) {
    this.hasForeignDoubt ||= this.doubts.size > 0 && flow !== this.flow;
    this.flow = flow;
    this.threads = [];
    this.open = new Set(); // The lists of children of the scopes that have begun and not ended.
    this.kept = new Set(); // Those of scopes that have ended, which compensate(1) still reaches.
    this.received = [];
    this.resumes = this.clock = this.hold = this.undone = 0;
    this.ended = this.stop = undefined;
    this.spawn((thread) => main(flow, this, thread));
  }

  get state() {
    return this.ended ?? (this.stop || this.hasSendInDoubt ? "suspended" : "waiting");
  }

  // The lists of children that are undone if a fault passes the outermost scope.
  get exposed() {
    const open = [...this.open].filter(({ isCaught }) => !isCaught);
    return [...open, ...this.threads.map(({ left }) => left)];
  }

  // A thread's `left` has the children of the scopes that a fault has taken it out of.
  spawn(start, parent) {
    const thread = {
      parent,
      path: parent ? `${parent.path}${parent.spawned++}.` : "",
      spawned: 0,
      advances: 0,
      branches: [],
      frames: [],
      left: [],
      undoing: 0,
      wants: FIRST_TURN,
      since: ++this.world.ticks,
    };
    thread.steps = start(thread);
    parent?.branches.push(thread);
    this.threads.push(thread);
  }

  remove(thread) {
    this.threads.splice(this.threads.indexOf(thread), 1);
    thread.parent.branches.splice(thread.parent.branches.indexOf(thread), 1);
    thread.parent.left.push(...thread.left);
  }

  // Runs a thread until it next needs something.
  advance(thread, answer, fault) {
    let next;
    thread.wants = {};
    thread.advances++;
    this.doubts.delete(thread);
    try {
      next = fault ? thread.steps.throw(fault) : thread.steps.next(answer);
    } catch (thrown) {
      if (!(thrown instanceof Fault)) throw thrown;
      next = { done: true, fault: thrown };
    }
    if (next.done) {
      this.remove(thread);
      if (thread.parent.wants.need === "join") this.advance(thread.parent, next.fault);
      return;
    }
    thread.wants = next.value;
    thread.since = ++this.world.ticks;
    if (next.value.need === "person") this.stop = { ...next.value, thread };

    // A send in doubt suspends an instance, but does not hold back its `terminate`.
    const { need, state } = next.value;
    if (need === "end" && (state === "terminated" || !this.hasSendInDoubt)) this.ended = state;
  }

  // A command that is stopped has an unknown outcome. So may one that nobody saw begin.
  cutShort(threads) {
    const reason = this.world.round.seen.instances.get(this.tag)?.reason ?? "";
    const isLikely = reason.includes("withdrawn after an attempt");
    this.wasKilled ||= Boolean(this.world.round.kills);
    for (const thread of threads) {
      const { need, isCommand, parcel, delivered, isAskedAgain } = thread.wants;
      if (need === "event") this.world.giveBack(this, thread.wants);
      if (need === "outcome" || (isCommand && this.world.choose([false, true])))
        this.advance(thread, "cut");
      // After a kill, a statement is in doubt until its thread has asked the database again.
      if (isAskedAgain && this.world.round.kills && this.world.choose([false, true]))
        this.doubts.add(thread);
      if (parcel && this.world.round.kills && this.world.choose([isLikely, !isLikely]))
        this.doubtSend(parcel);
      else if (parcel?.answer === "ack" && delivered) this.acknowledge(thread);
    }
  }

  // A send that is withdrawn after its sender was killed suspends the instance. The model follows
  // it no further, except to give it up.
  doubtSend({ hasUndo }) {
    this.hasSendInDoubt = true;
    if (hasUndo) this.doubts.add({});
  }

  acknowledge(thread) {
    thread.wants.delivered?.();
    thread.wants.delivered = undefined;
  }

  stopBranches(thread) {
    for (const branch of [...thread.branches]) {
      this.stopBranches(branch);
      this.cutShort([branch]);
      branch.steps.return();
      this.remove(branch);
    }
  }

  // An atomic scope that has been stopped midway begins again if the instance is resumed.
  rollBack() {
    const thread = this.threads.find(({ isAtomic }) => isAtomic);
    if (!thread) return;
    this.stopBranches(thread);
    this.advance(thread, undefined, new Fault("interrupted", {}));
  }

  poison() {
    this.cutShort(this.threads);
    this.rollBack();
    this.stop = { resumes: true, reason: "poison" };
  }

  timeOut(frame) {
    const fault = new Fault("timeout", frame);
    this.cutShort(family(frame.thread));
    if (staysPut(fault, frame, this)) {
      this.stop = { resumes: true, reason: "timeout", timedOut: frame.thread };
      if (!this.isUndoing) this.rollBack();
      return;
    }
    this.stopBranches(frame.thread);
    this.advance(frame.thread, undefined, fault);
  }

  // What a person does

  get canResume() {
    if (this.state !== "suspended" || !this.stop?.resumes) return false;
    return !(this.stop.isThrow && this.undone > 0);
  }

  // With steps in doubt behind it, --skip would be about those.
  get canSkip() {
    if (!this.canResume || !this.stop.skips || this.threads.length > 1) return false;
    return [...this.doubts].every((doubt) => doubt === this.stop.doubt);
  }

  get isUndoing() {
    return !this.ended && this.threads.some(({ undoing }) => undoing > 0);
  }

  resume(answer) {
    const { thread } = this.stop;
    const { now } = this.world;
    this.doubts.delete(this.stop.doubt);
    this.stop.timedOut?.denyDoubt?.();
    this.stop = undefined;
    this.resumes++;
    if (thread) thread.wants = { need: "turn", answer };

    // A delay may go on, or begin again.
    for (const { wants } of this.threads)
      if (wants.delay) wants.until = this.world.choose([wants.until, now + wants.delay.minutes]);
    for (const frame of this.threads.flatMap(({ frames }) => frames)) {
      if (frame.deadline <= now) frame.deadline = now + frame.scope.timeout;
      frame.slack = 0;
    }
  }

  // It begins only when it next runs, on the version that is then the newest.
  restart() {
    for (const message of this.received) message.isPending = true;
    this.begin(this.world.flow);
    this.isFresh = true;
  }

  terminate() {
    for (const { wants } of this.threads)
      if (wants.need === "event") this.world.giveBack(this, wants);
    this.ended = "terminated";
  }

  compensate() {
    this.cutShort(this.threads);
    for (const thread of this.threads) this.doubts.delete(thread);
    const records = [...this.open, ...this.exposed, ...this.kept].flat();
    const instance = this;
    Object.assign(this, {
      threads: [],
      open: new Set(),
      isFresh: false,
      hold: 0,
      ended: undefined,
      stop: undefined,
    });
    this.spawn(function* (thread) {
      yield* undo(records, { instance, thread });
      yield { need: "end", state: "compensated" };
    });
  }
}
