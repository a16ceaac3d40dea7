// Migration. An edition of a flow is another text that does the same: its lines and variables have
// moved, its keys and delays are spelled another way, and its steps say which edition they are of.
// An instance that is migrated to one must go on just as it would have, but by the new text.

import { randomFrom } from "./random.mjs";
import { flowName } from "./text.mjs";

// The manual lets these be left, whatever the edition.
const MAY_BE_LEFT = /has undone its work|has tried the atomic scope/;

// A step in doubt outlasts a restart on what is another flow, where its undo has no counterpart.
const LACKS_UNDO = /^it may have to (undo|run the undo)/;

export class Editions {
  constructor(seed) {
    this.seed = seed;
    this.newest = { main: 0, child: 0 };
    this.padded = new Set(); // The role and line of each statement that only one edition has.
    this.least = new Map(); // The edition that a migration has given each role of each instance.
  }

  // How text.mjs is to write a flow's next edition.
  next(role) {
    const number = ++this.newest[role];
    const { chance } = randomFrom(this.seed, 5, number);
    let count = 0;
    return {
      mark: `:${role}:${number}`,
      key: chance(50) ? ".key" : "(.key)",
      delay: chance(50) ? "" : " + 0m",
      padding: () => (chance(20) ? [`set pad${number}x${++count} = []`] : chance(10) ? [""] : []),
    };
  }

  notePadding(role, text) {
    for (const [index, line] of text.split("\n").entries())
      if (line.includes("set pad")) this.padded.add(`${role} ${index + 1}`);
  }

  // A branch may have been stopped just before a statement that the next edition lacks.
  mayBeLeft(role, reason) {
    const line = /^it stands at line (\d+)/.exec(reason)?.[1];
    return MAY_BE_LEFT.test(reason) || this.padded.has(`${role} ${line}`);
  }

  // Takes in what `mbox-ctl migrate` printed, and gives what is wrong with it.
  note({ role, tags, hasForeignDoubt }, groups) {
    const left = groups.filter(({ action }) => action === "left");
    for (const tag of left.length > 0 ? [] : tags) this.least.set(`${role} ${tag}`, this.newest[role]);
    const wrong = left.find(
      ({ detail }) => !this.mayBeLeft(role, detail) && !(hasForeignDoubt && LACKS_UNDO.test(detail)),
    );
    return wrong && [`${wrong.example} was left: ${wrong.detail}`];
  }

  // Gives what is wrong with a step that has this mark.
  check(tag, role, number) {
    const least = this.least.get(`${role} ${tag}`) ?? 0;
    return Number(number) < least ? [`${tag} ran edition ${number} after it was migrated to ${least}`] : undefined;
  }
}

// Deploys a flow's next edition and migrates to it; but not instances of what is another flow.
export function migrate(random, history, deploy) {
  const { world } = history.explanation;
  const live = world.instances.filter(({ ended }) => !ended);
  const own = live.filter(({ flow }) => flow === world.flow);
  if (history.child && random.chance(40)) {
    const migration = { role: "child", tags: live.map(({ tag }) => tag) };
    const flows = [flowName(history.name, "child")];
    return { ...deploy(history.child), name: "migrate", apply() {}, migration: { ...migration, flows } };
  }
  const isWhole = live.every((instance) => instance.role === "child" || own.includes(instance));
  const migration = { role: "main", tags: own.map(({ tag }) => tag) };
  migration.hasForeignDoubt = own.some(({ hasForeignDoubt }) => hasForeignDoubt);
  if (isWhole) migration.flows = [history.name];
  return { ...deploy(world.flow), name: "migrate", migration };
}
