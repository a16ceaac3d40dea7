// Compares the model with what the tools showed at the end of a round.

const describe = ({ state, undone }) => `${state} with ${undone} undone`;

function* effects(world) {
  for (const [channel, [effect]] of world.unmatched)
    if (effect) yield `${channel}: "${effect.text}" was not expected`;
  for (const instance of world.instances) {
    if (instance.ended || world.isHeld(instance)) continue;
    for (const { wants } of instance.threads) {
      if (wants.need === "effect")
        yield `${instance.tag} ${wants.channel}: "${wants.text}" did not happen`;
      if (wants.parcel && !world.round.deskPaused)
        yield `${instance.tag} desk: "${wants.parcel.text}" did not happen`;
    }
  }
}

// Every message is consumed once, or is waiting, or is listed by poison-check.
function* messages(world, seen) {
  for (const message of world.messages) {
    const { tag, isPending, type, due, key } = message;
    const { waitsIn, isListed, isSuspended } = seen.messages.get(tag);
    if (!isPending && waitsIn) yield `${tag} should have been consumed, but is ${waitsIn}`;
    if (isPending && !waitsIn) yield `${tag} is lost: it is not consumed, waiting or listed`;
    if (!isPending || !waitsIn) continue;
    if (isSuspended && key !== null && !world.isOld(message))
      yield `${tag} is suspended for no reason`;

    // An order waits for its turn, and a reply for its time or for an instance that is held up.
    const isHeldUp = world.instances.some((instance) => !instance.ended && world.isHeld(instance));
    const hasTurn =
      type === "order" &&
      key !== null &&
      (world.activates(message) || world.holdersOf(message).length > 0);
    if (!isListed && due <= world.now && !hasTurn && !isHeldUp && !world.isPaused)
      yield `${tag} is ${waitsIn}, but is not listed`;
  }
}

// The listing tells a `listen` with a delay from a bare `receive`, and so hints at who got a reply.
function waitsElsewhere(instance, { waiting_for }) {
  const { state, world, threads } = instance;
  if (state !== "waiting" || world.isPaused || threads.length > 1) return false;
  const [{ wants }] = threads;
  return wants.receives?.length > 0 && Boolean(wants.delay) !== / until /.test(waiting_for);
}

// With several branches, the manual does not say whose fault the reason names.
function stoppedOtherwise({ state, stop, threads, hasSendInDoubt }, { reason }) {
  if (state !== "suspended" || hasSendInDoubt) return false;
  if (reason.includes("withdrawn after an attempt")) return true;
  if (reason === "as written") return stop.reason !== reason;
  return threads.length === 1 && !reason.includes(stop.reason ?? "");
}

// Each difference is told apart, so that the search gains by mending any one.
function* differencesOf(instance, other) {
  const { world, state, undone, doubts } = instance;
  const seenState = other.state === "running" && world.isPaused ? "waiting" : other.state;
  if (seenState !== state) yield `should be ${state}, but is ${seenState}`;
  else if (stoppedOtherwise(instance, other)) yield `should not be suspended for "${other.reason}"`;
  else if (waitsElsewhere(instance, other)) yield `should not be waiting for ${other.waiting_for}`;
  if (other.isSpent && instance.canResume) yield "should be resumable, but can only be restarted";
  if (other.undone !== undone) yield `should have ${undone} undone, but has ${other.undone}`;
  if (other.isListed !== (seenState === "suspended"))
    yield `is ${seenState}, and is${other.isListed ? "" : " not"} listed`;
  if (doubts.size > 0 && !other.isInDoubt && !other.saysInDoubt)
    yield "has a step in doubt that is not listed";
  if (doubts.size === 0 && other.isInDoubt) yield "is listed as in doubt for no reason";
}

function* instances(world, seen) {
  for (const instance of world.instances.filter(({ role }) => role === "main")) {
    const other = seen.instances.get(instance.tag);
    for (const text of other ? differencesOf(instance, other) : ["has no instance"])
      yield `${instance.tag} ${text}`;
  }
  for (const tag of seen.instances.keys())
    if (!world.instance(tag)) yield `${tag} should have no instance`;

  const unmatched = seen.started.map(describe);
  for (const child of world.instances.filter(({ role }) => role === "child")) {
    const place = unmatched.indexOf(describe(child));
    if (place < 0) yield `${child.tag} should be ${describe(child)}, but no started instance is`;
    else unmatched.splice(place, 1);
  }
  for (const state of unmatched) yield `no started instance should be ${state}`;
}

export function differences(world) {
  const { seen } = world.round;
  return [...effects(world), ...messages(world, seen), ...instances(world, seen)];
}
