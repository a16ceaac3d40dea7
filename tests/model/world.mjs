// The model of one history: its messages, its instances, and the order in which things happen.
//
// The manual leaves some orders open, such as which branch is first, or which of two instances gets
// a reply. The effects that were seen rule most of them out, and `choose` settles the rest.

import { DAY } from "./calendar.mjs";
import { Instance, family } from "./instance.mjs";

export class Mismatch extends Error {}

// Moves are tried in this order. Those that rule others out come late, since a single choice can
// bring a move forward to any point, while putting one off takes a choice for each that it passes.
const ORDER = { plain: 0, taking: 1, takingLast: 2, committing: 3, stopping: 4, unlikely: 5 };

const isLive = ({ ended }) => !ended;

// The scopes with a time-out that a thread is in, its own first.
const timedFrames = (thread) =>
  thread
    ? [
        ...thread.frames.filter(({ deadline }) => deadline < Infinity),
        ...timedFrames(thread.parent),
      ]
    : [];

// An undo that has begun inside a scope is finished before the scope is stopped.
const isUndoingIn = (frame) =>
  family(frame.thread).some(
    (thread) => thread.undoing > (thread === frame.thread ? frame.undoing : 0),
  );

const isInTime = (thread, time) =>
  timedFrames(thread).every((frame) => time <= frame.deadline + frame.slack || isUndoingIn(frame));

const isWithin = (thread, ancestor) =>
  Boolean(thread) && (thread === ancestor || isWithin(thread.parent, ancestor));

export class World {
  constructor(child) {
    this.child = child;
    this.flow = undefined; // The newest version, unless the flow is dropped.
    this.isPaused = false;
    this.messages = [];
    this.instances = [];
    this.ticks = 0;
    this.matched = 0;
    this.counts = {};
  }

  count(name) {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  instance(tag) {
    return this.instances.find((instance) => instance.tag === tag);
  }

  startChild({ message }) {
    this.instances.push(new Instance(this, this.child, { ...message, tag: `${message.tag}c` }));
  }

  // Plays a round until nothing more can happen. `choose` picks one of a list of options.
  play(round, choose) {
    Object.assign(this, { round, now: round.now, choose, before: this.round?.seen });
    this.unmatched = new Map(
      [...round.seen.effects].map(([channel, effects]) => [channel, [...effects]]),
    );
    this.actor = round.action?.instance;
    round.action?.apply(this);
    for (const message of round.puts)
      this.messages.push({ ...message, place: this.messages.length, isPending: true });
    for (let moves; (moves = this.moves()).length > 0;) {
      this.actor = moves[0].tag; // The instance whose choice it is.
      choose(moves).make();
    }
  }

  // Instances affect each other only through messages, or by sharing a tag.
  moves() {
    const all = [
      ...this.instances.filter(isLive).flatMap((instance) => this.movesOf(instance)),
      ...this.activations(),
    ];
    const [first] = all.sort((a, b) => (a.order ?? ORDER.plain) - (b.order ?? ORDER.plain));
    const own = all.filter(({ tag }) => tag === first.tag);
    if (!own.some(({ competes }) => competes)) return own;
    return [...own, ...all.filter((move) => !own.includes(move))];
  }

  // Messages

  // A reply may be set aside from its seventh day, before or after a run looks for it.
  isAvailable(message) {
    if (!message.isPending || message.due > this.now || message.key === null) return false;
    if (this.isWithPaused(message)) return false;
    const { isSuspended } = this.round.seen.messages.get(message.tag);
    return !(this.isOld(message) && isSuspended);
  }

  // Whether a reply has been sent to an instance, and a paused one waits on its key.
  isWithPaused({ tag, role, key }) {
    if (!this.isPaused || this.round.seen.messages.get(tag).waitsIn !== "claimed") return false;
    return this.instances.some(
      (instance) =>
        instance.role === "main" &&
        instance.state === "waiting" &&
        instance.message.key === key &&
        instance.threads.some(({ wants }) => wants.role === role && wants.receives.length > 0),
    );
  }

  isOld({ due, kept = due }) {
    return this.now - kept > 7 * DAY;
  }

  // The instances that have a convoy's key, or have been restarted and are in line for it.
  holdersOf({ key }) {
    return this.instances.filter(
      (other) => isLive(other) && other.flow.convoy && other.message.key === key,
    );
  }

  activates({ type, tint }) {
    return Boolean(this.flow) && type === "order" && (this.flow.tint ?? tint) === tint;
  }

  activations() {
    if (this.isPaused) return [];
    const orders = this.messages.filter(
      (message) => this.activates(message) && this.isAvailable(message),
    );
    const hasStarted = ({ tag }) => this.round.seen.instances.has(tag);

    // In a convoy, an order may wait behind an older one that is delayed, as in any order.
    const isNext = (order) => {
      const older = this.messages.slice(0, order.place);
      const ahead = older.filter(
        (other) => other.isPending && other.key === order.key && this.activates(other),
      );
      return (
        ahead.length === 0 || (hasStarted(order) && !ahead.some((other) => orders.includes(other)))
      );
    };
    const isFree = (order) =>
      this.holdersOf(order).every(({ isFresh }) => isFresh && hasStarted(order));
    const starts = (order) => !this.flow.convoy || (isFree(order) && isNext(order));
    return orders.filter(starts).map((order) => ({
      tag: order.tag,
      competes: this.flow.convoy && this.holdersOf(order).length > 0,
      order: hasStarted(order) ? ORDER.plain : ORDER.unlikely,
      make: () => {
        order.isPending = false;
        this.instances.push(new Instance(this, this.flow, order));
      },
    }));
  }

  // A restarted instance waits for its convoy's key, and may wait behind an older, delayed order.
  beginnings(instance) {
    const { tag, flow, message } = instance;
    const isAhead = (other) =>
      other.isPending &&
      other.place < message.place &&
      other.key === message.key &&
      this.activates(other);
    const { state, waiting_for } = this.round.seen.instances.get(tag);
    const isIdle = state === "waiting" && !waiting_for;
    if (this.isPaused) return [];
    if (flow.convoy && !this.holdersOf(message).every(({ isFresh }) => isFresh)) return [];
    if (flow.convoy && isIdle && this.messages.some(isAhead)) return [];
    const make = () => (instance.isFresh = false);
    return [{ tag, competes: flow.convoy, order: isIdle ? ORDER.unlikely : ORDER.plain, make }];
  }

  // What a wait could take. A delayed message's age may count from its put or from when it was due.
  offers(instance, { receives, role, until }, isPromised = () => false) {
    const wanted = (arm, { type, tint }) =>
      arm.type === type &&
      tint === { none: tint, own: instance.message.tint, constant: arm.tint }[arm.where];
    const offers = this.messages
      .filter((message) => message.role === role && message.key === instance.message.key)
      .filter((message) => message.due <= until && this.isAvailable(message))
      .map((message) => ({ message, arm: receives.find((arm) => wanted(arm, message)) }))
      .filter(({ arm }) => arm);
    const rivals = offers
      .filter(({ message }) => !message.mayBeOvertaken && !isPromised(message))
      .map(({ message }) => message);
    return offers.filter(
      ({ message }) =>
        !rivals.some((other) => other.place < message.place && other.due <= message.due),
    );
  }

  // A wait that is stopped gives back its reply, when other waits may already have later ones.
  giveBack({ message: { key } }, { receives, role }) {
    for (const message of this.messages)
      if (
        message.role === role &&
        message.key === key &&
        receives.some(({ type }) => type === message.type)
      )
        message.mayBeOvertaken = true;
  }

  // Effects

  // The effect that was seen next, if it has this text and, where one is given, this key.
  next({ tag }, channel, text, key) {
    for (const effect of this.unmatched.get(`${tag} ${channel}`) ?? []) {
      if (effect.text === text && (!key || effect.key === key)) return effect;
      if (!effect.isEarly) break;
    }
  }

  match({ tag }, channel, effect, tried) {
    const effects = this.unmatched.get(`${tag} ${channel}`);
    effects.splice(effects.indexOf(effect), 1);
    if (tried) tried.key = effect.key;
    this.matched++;
    this.count(channel);
  }

  // Moves

  isHeld(instance) {
    return instance.state === "suspended" || (this.isPaused && instance.role === "main");
  }

  movesOf(instance) {
    if (instance.isFresh) return this.beginnings(instance);
    const moves = instance.threads.flatMap((thread) => this.deliveries(instance, thread));
    if (!this.isHeld(instance) && instance.stalledIn !== this.round) {
      // A kill rolls back an atomic scope, after which another branch may be first.
      const atomic = !this.round.kills && instance.threads.find(({ isAtomic }) => isAtomic);
      const threads = instance.threads.toSorted((a, b) => rank(a) - rank(b));
      for (const thread of threads) {
        const isBarred =
          atomic && !isWithin(thread, atomic) && !["outcome", "effect"].includes(thread.wants.need);
        for (const move of isBarred ? [] : this.threadMoves(instance, thread)) {
          if (move.order !== ORDER.unlikely) move.path = thread.path;
          move.stopsOthers = move.order === ORDER.stopping;
          move.place = `${thread.path}${thread.advances}`;
          moves.push(move);
        }
      }
      moves.push(...this.timeOuts(instance), ...this.poisonings(instance));
      if (moves.length > 0 && this.mayAwaitPaused(instance))
        moves.push({ order: ORDER.unlikely, make: () => (instance.stalledIn = this.round) });
    }
    for (const move of moves) move.tag = instance.tag;
    return moves;
  }

  // An instance that is running at four kills in a row, with nothing saved, is taken for poison.
  poisonings(instance) {
    const isRunning = instance.threads.some(
      ({ wants }) => wants.isCommand || wants.need === "outcome",
    );
    const reason = this.round.seen.instances.get(instance.tag)?.reason;
    if (this.round.kills < 4 || !isRunning || !reason?.startsWith("poison")) return [];
    return [{ order: ORDER.unlikely, make: () => instance.poison() }];
  }

  // A wait may stand still, with its time-outs, until a paused instance has read an earlier reply.
  mayAwaitPaused({ threads, message: { key } }) {
    const isAwaited = ({ role }) => threads.some(({ wants }) => wants.role === role);
    return this.messages.some(
      (reply) =>
        reply.key === key && reply.due <= this.now && isAwaited(reply) && this.isWithPaused(reply),
    );
  }

  // The port works whatever the instance does, but need not be served while nothing waits for it.
  deliveries(instance, { wants }) {
    const { parcel } = wants;
    if (!parcel || parcel.answer || this.round.deskPaused) return [];
    const answer = (word) => Object.assign(parcel, { answer: word, answered: this.now });
    if (!parcel.refused) {
      const effect = this.next(instance, "desk", parcel.text);
      return effect ? [{ make: () => (this.match(instance, "desk", effect), answer("ack")) }] : [];
    }
    if (!this.isHeld(instance)) return [{ make: () => answer("nack") }];
    if (wants.passedOver === this.round) return [];
    return [{ make: () => answer("nack") }, { make: () => (wants.passedOver = this.round) }];
  }

  // A message that came in time counts, however late the run is.
  timeOuts(instance) {
    const hasMessage = (frame) =>
      family(frame.thread).some(
        (thread) =>
          thread.wants.need === "event" &&
          this.offers(instance, thread.wants).some(
            ({ message }) => message.due < frame.deadline && isInTime(thread, message.due),
          ),
      );
    return instance.threads
      .flatMap(({ frames }) => frames)
      .filter(
        (frame) =>
          frame.deadline <= this.now &&
          frame.sparedIn !== this.round &&
          !isUndoingIn(frame) &&
          !hasMessage(frame),
      )
      .sort((a, b) => a.deadline - b.deadline)
      .flatMap((frame) => {
        const fire = {
          order: ORDER.stopping,
          make: () => (this.count("timeout"), instance.timeOut(frame)),
        };
        const spare = { order: ORDER.stopping, make: () => (frame.sparedIn = this.round) };
        if (frame.deadline + frame.slack < this.now) return [fire];
        const waits = family(frame.thread).some(({ wants }) => wants.need === "event");
        return waits ? [fire, spare] : [spare, fire];
      });
  }

  // The time for which a thread could have gone on, but nothing ran, need not count against it.
  wake(instance, thread, arrival, answer) {
    for (const frame of timedFrames(thread))
      frame.slack = Math.max(frame.slack, this.now - arrival);
    instance.advance(thread, answer);
  }

  threadMoves(instance, thread) {
    const { wants } = thread;
    const go = (answer) => ({ make: () => instance.advance(thread, answer) });
    const killed =
      wants.once && this.round.kills ? [{ ...go("killed"), order: ORDER.unlikely }] : [];
    const order = wants.commits ? ORDER.committing : ORDER.plain;
    switch (wants.need) {
      case "turn":
        return [{ ...go(wants.answer), order: wants.stopsOthers ? ORDER.stopping : order }];
      case "outcome": {
        const { undo, tried, isAskedAgain } = wants;
        return [{ ...go(), order, undo, key: tried?.key, isAskedAgain }, ...killed];
      }
      case "effect": {
        const { channel, text, tried } = wants;
        // A kill may lose a line of the log, or repeat it.
        if (channel === "log" && this.round.kills) return [go()];
        const effect = this.next(instance, channel, text, tried?.key);
        const make = () => (this.match(instance, channel, effect, tried), instance.advance(thread));
        return effect ? [{ make }] : killed;
      }
      case "delivery":
        if (wants.parcel.answer !== "ack")
          return wants.parcel.answer
            ? [{ make: () => this.wake(instance, thread, wants.parcel.answered) }]
            : [];
        return [
          {
            order: ORDER.committing,
            make: () => (
              instance.acknowledge(thread),
              this.wake(instance, thread, wants.parcel.answered)
            ),
          },
        ];
      case "calm":
        return wants.threads.flatMap(family).some((other) => other !== thread && other.undoing > 0)
          ? []
          : [go()];
      case "event":
        return this.wakings(instance, thread);
      default:
        return [];
    }
  }

  // A started instance has no tag in the box, so it goes by the id under which it first receives.
  mayHaveTaken(instance, { tag }) {
    const taker = this.round.seen.takers.get(tag);
    if (!taker || taker === (instance.alias ?? instance.tag)) return true;
    if (instance.role === "main" || instance.alias) return false;
    return !this.instance(taker) && !this.instances.some(({ alias }) => alias === taker);
  }

  // A retry that is due in the minute of a time-out around it nearly always loses.
  alarms(instance, thread) {
    const { until } = thread.wants;
    if (until > this.now || !isInTime(thread, until)) return [];
    const isTie = timedFrames(thread).some(({ deadline, slack }) => deadline + slack === until);
    const order = isTie ? ORDER.unlikely : ORDER.plain;
    return [{ order, make: () => this.wake(instance, thread, until) }];
  }

  wakings(instance, thread) {
    const { wants } = thread;
    const offers = this.offers(instance, wants);
    if (offers.length === 0) return this.alarms(instance, thread);
    const hasMoreToDo = [...this.unmatched].some(
      ([channel, effects]) => channel.startsWith(`${instance.tag} `) && effects.length > 0,
    );
    const order = hasMoreToDo ? ORDER.taking : ORDER.takingLast;
    return offers
      .filter(({ message }) => isInTime(thread, message.due))
      .filter(({ message }) => this.mayHaveTaken(instance, message))
      .map((offer) => ({
        competes: true,
        order: this.round.seen.messages.get(offer.message.tag).waitsIn ? ORDER.unlikely : order,
        make: () => {
          offer.message.isPending = false;
          instance.received.push(offer.message);
          instance.alias ??= this.round.seen.takers.get(offer.message.tag);
          this.count("receive");
          this.wake(instance, thread, Math.max(offer.message.due, wants.began), offer);
        },
      }));
  }
}

// The likeliest order comes first: a thread runs until it has to wait, and waits end in turn.
function rank({ wants, since }) {
  const isRunning = ["turn", "calm", "effect"].includes(wants.need) && !wants.commits;
  return isRunning ? (wants.isNew ? since - 1e6 : -1e9 - since) : since;
}
