// What a person does to a history between two runs.
//
// An action has the `command` that does it, and the instance, message or flow that is its operand.
// `apply` does the same to the model.

import { migrate } from "./migration.mjs";
import { Mismatch } from "./world.mjs";

// These act on one instance, where `suits` says that the manual allows it.
const ON_INSTANCES = {
  resume: {
    weight: 60,
    command: "poison-check --resume",
    suits: (instance) => instance.canResume,
    apply: (instance) => instance.resume("resume"),
  },
  skip: {
    weight: 60,
    command: "poison-check --skip",
    suits: (instance) => instance.canSkip,
    apply: (instance) => instance.resume("skip"),
  },
  restart: {
    weight: 40,
    command: "poison-check --restart",
    suits: (instance) => instance.state === "suspended" && !instance.isUndoing,
    apply: (instance) => instance.restart(),
  },
  discard: {
    weight: 6,
    command: "poison-check --discard",
    suits: (instance) => instance.state === "suspended" && instance.doubts.size === 0,
    apply: (instance) => instance.terminate(),
  },
  terminate: {
    weight: 4,
    command: "mbox-ctl terminate",
    suits: (instance) => !instance.ended,
    apply: (instance) => instance.terminate(),
  },

  // The tool would sit out the retries of an undo that fails.
  compensate: {
    weight: 4,
    command: "compensate --force",
    suits: (instance, world, style) =>
      !style.failingUndos &&
      !world.isPaused &&
      !["terminated", "compensated"].includes(instance.state),
    apply(instance, world) {
      // The tool may serve the port for another instance before it withdraws this one's send.
      // The sends of its branches may go in any order, so each branch has several turns.
      for (const thread of instance.threads.flatMap(() => instance.threads))
        world.choose([...world.deliveries(instance, thread), undefined])?.make();

      // A statement that a killed runner had begun is run again, to find out whether it committed.
      for (const thread of instance.threads.filter(({ wants }) => wants.channel === "sql")) {
        const [run] = instance.wasKilled ? world.threadMoves(instance, thread) : [];
        if (!run || world.choose([false, true])) continue;
        run.make();
        instance.advance(thread);
      }

      // A reply that has come counts as received, though older ones may be on their way to others.
      const isPromised = ({ tag }) => world.before.messages.get(tag)?.waitsIn === "claimed";
      for (const { wants } of instance.threads.filter(
        ({ wants }) => wants.need === "event" && !instance.stop,
      )) {
        const offer = world.choose([undefined, ...world.offers(instance, wants, isPromised)]);
        if (offer) offer.message.isPending = false;
      }
      instance.compensate();
    },
  },
};

function onInstance(name, tag, style) {
  const { command, suits, apply } = ON_INSTANCES[name];
  return {
    name,
    command,
    instance: tag,
    apply(world) {
      const instance = world.instance(tag);
      if (!instance || !suits(instance, world, style))
        throw new Mismatch(`${name} does not suit ${tag}`);
      apply(instance, world);
    },
  };
}

export function deploy(flow) {
  return {
    name: "deploy",
    command: "scope-run --declare",
    statuses: [0, 1],
    flow,
    apply(world) {
      world.flow = flow;
      for (const instance of world.instances)
        if (instance.isFresh && !instance.ended) instance.begin(flow);
    },
  };
}

function pause(isPaused) {
  const name = isPaused ? "pause" : "unpause";
  return { name, command: `mbox-ctl ${name}`, apply: (world) => (world.isPaused = isPaused) };
}

// A drop discards the flow's backlog, but for what it had adopted, which is unrouted again.
function drop(unrouted) {
  const apply = (world) => {
    for (const instance of world.instances.filter(({ role }) => role === "main")) {
      if (!instance.ended) instance.terminate();
      instance.isDropped = true;
    }
    for (const message of world.messages)
      if (message.role === "main" && !unrouted.has(message.tag)) message.isPending = false;
    Object.assign(world, { flow: undefined, isPaused: false });
  };
  return { name: "drop", command: "mbox-ctl drop --force", isAlone: true, apply };
}

function keepReply(tag) {
  const apply = (world) => (world.messages.find((message) => message.tag === tag).kept = world.now);
  return { name: "keep", command: "poison-check --resume", message: tag, apply };
}

// The model does not skip a step that sets a variable. After a kill it may take such a step for the
// next one, which has no effect to show yet, so this goes by the name in the listing.
const isPlainToSkip = ({ hasDoubtBehind, reason }) => !hasDoubtBehind && !/^v\d*: /.test(reason);

// Picks a history's next action, or none, from those that suit the state that the model is in.
export function chooseAction(random, history) {
  const { world } = history.explanation;
  const options = [[70, () => undefined]];
  options.push([world.flow ? 6 : 200, () => deploy(history.newVersion(random))]);
  if (world.flow) {
    options.push([world.isPaused ? 100 : 5, () => pause(!world.isPaused)]);
    if (world.instances.some(({ ended }) => !ended))
      options.push([40, () => migrate(random, history, deploy)]);
    if (random.chance(25)) options.push([1, () => drop(new Set(history.unrouted))]);
  }
  for (const instance of world.instances.filter(
    ({ role, isDropped }) => role === "main" && !isDropped,
  ))
    for (const [name, { weight, suits }] of Object.entries(ON_INSTANCES))
      if (
        suits(instance, world, history.style) &&
        (!instance.hasSendInDoubt || name === "terminate") &&
        (name !== "skip" || isPlainToSkip(world.round.seen.instances.get(instance.tag)))
      )
        options.push([weight, () => onInstance(name, instance.tag, history.style)]);
  for (const { tag, key } of world.messages)
    if (key !== null && world.round.seen.messages.get(tag).isSuspended)
      options.push([20, () => keepReply(tag)]);
  return options[random.weighted(options.map(([weight]) => weight))][1]();
}
