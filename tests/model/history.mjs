// One seed's story: its flows, what is put and done in each round, and what was seen to follow.

import { makeFlow, makeStyle } from "./generate.mjs";
import { Editions } from "./migration.mjs";
import { chooseAction, deploy } from "./operator.mjs";
import { randomFrom } from "./random.mjs";
import { Explanation } from "./search.mjs";
import { toText, typeName } from "./text.mjs";

export const DELAY = 75;

// The steps of atomic scopes are named "a...".
const isAtomic = (text) => text.startsWith("a");

export class History {
  constructor(seed) {
    const random = randomFrom(seed, 2);
    this.seed = seed;
    this.name = `h${seed}`;
    this.style = makeStyle(random);
    this.child = this.style.hasChild ? makeFlow(random, this.style, "child") : undefined;
    this.keys = this.style.crowded ? 1 : random.pick([1, 1, 2]);
    this.versions = [];
    this.editions = new Editions(seed);
    this.sources = []; // The text of each flow that has been deployed.
    this.keyUses = new Map(); // What each step's key has been used for.
    this.unrouted = new Set(); // The tags of the messages that have ever been listed as such.
    this.count = 0;
    this.explanation = new Explanation(this.child);
  }

  newVersion(random) {
    this.versions.push(makeFlow(random, this.style, "main"));
    return this.versions.at(-1);
  }

  write(flow) {
    const edition = this.editions.next(flow.role);
    const text = toText(this.name, flow, edition);
    this.editions.notePadding(flow.role, text);
    this.sources.push(`# edition ${edition.mark.slice(1)}\n${text}`);
    return text;
  }

  // Decides what is done in a round. Messages may come before their flow is first deployed.
  plan(day) {
    const random = randomFrom(this.seed, 3, day.number);
    let action;
    if (day.number > 0) action = chooseAction(random, this);
    else if (random.chance(90)) action = deploy(this.newVersion(random));
    const seen = { effects: new Map(), messages: new Map(), instances: new Map(), started: [] };
    seen.takers = new Map(); // Who has received each message, where several could have.
    this.round = { ...day, action, puts: this.puts(random, day), seen };
  }

  puts(random, { number, now }) {
    const { below, chance, some } = random;
    const awaits = (role, type) =>
      [this.child, ...this.versions].some((flow) => flow?.role === role && flow.awaits.has(type));
    const kinds = [];
    if (number === 0)
      kinds.push(
        ...some(this.style.crowded ? 2 : 1, this.style.waiting > 1 ? 3 : 1, () => [
          "main",
          "order",
        ]),
      );
    else if (chance(awaits("main", "order") ? 50 : 8)) kinds.push(["main", "order"]);
    for (const role of ["main", "child"])
      if (awaits(role, "reply") ? chance(45) : chance(1))
        kinds.splice(below(kinds.length + 1), 0, ...some(1, 3, () => [role, "reply"]));

    // The box is given those with a delay last.
    const puts = kinds.map(([role, type]) => ({
      tag: `${this.name}${type[0]}${++this.count}`,
      role,
      type,
      typeName: typeName(this.name, role, type),
      key: type === "reply" && chance(2) ? null : below(this.keys),
      tint: below(2),
      due: now + (chance(12) ? DELAY : 0),
    }));
    return puts.sort((a, b) => a.due - b.due);
  }

  // An atomic scope that is run again in a later round repeats its keys, even if a step has
  // meanwhile been mended, so that later ones have other values.
  seeKey(key, tag, text) {
    const use = { tag, text, name: text.split(" ")[0], round: this.round };
    const last = this.keyUses.get(key) ?? use;
    const isRerun = isAtomic(text) && last.name === use.name && last.round !== use.round;
    if (last.tag !== tag || (last.text !== text && !isRerun))
      this.wrong = [`two steps have the key ${key}`];
    this.keyUses.set(key, use);
  }

  // Notes an effect. A step that a kill has repeated counts where it last ran. The kill makes an
  // atomic scope begin again, and it may then stop sooner than before. The steps that it does not
  // reach again are `isEarly`: they count at their own place or at any later one.
  see(tag, channel, text, key) {
    const { seen, kills } = this.round;
    const name = `${tag} ${channel}`;
    if (channel === "log" && kills) return;
    if (!seen.effects.has(name)) seen.effects.set(name, []);
    const effects = seen.effects.get(name);
    if (key) {
      this.seeKey(key, tag, text);
      const earlier = kills ? effects.findIndex((effect) => effect.key === key) : -1;
      const [repeated] = earlier >= 0 ? effects.splice(earlier, 1) : [];
      if (repeated && !repeated.isEarly && isAtomic(text))
        for (const effect of effects.slice(earlier)) effect.isEarly = isAtomic(effect.text);
    }
    effects.push({ text, key });
  }

  // Most rounds go the likeliest way. The others are left `isPuzzling`, for `explain`.
  check() {
    this.isPuzzling = !this.explanation.extend(this.round);
  }

  // The instances that may have competed for a message.
  get rivals() {
    const { instances, started } = this.round.seen;
    const all = [...instances.values(), ...started];
    return all.length > 1 ? all : [];
  }

  // Notes who has received a message, in every round since it can have been given back.
  seeTaker(tag, taker) {
    const { rounds } = this.explanation;
    const first = rounds.findLastIndex(({ action }) => action?.name === "restart");
    for (const { seen } of rounds.slice(Math.max(first, 0))) seen.takers.set(tag, taker);
  }

  explain() {
    const wrong = this.explanation.search();
    if (wrong.length > 0) this.wrong ??= wrong;
  }

  describeRound({ number, now, kills, deskPaused, purges, action, puts, seen }) {
    const events = [kills && "killed", deskPaused && "desk paused", purges && "purged"].filter(
      Boolean,
    );
    const operand = action?.flow
      ? `the next edition of ${action.flow.role}${action.migration ? ", and mbox-ctl migrate" : ""}`
      : (action?.instance ?? action?.message ?? this.name);
    const instances = [
      ...seen.instances,
      ...seen.started.map((instance) => [instance.id, instance]),
    ];
    return [
      `round ${number}, at minute ${[now, ...events].join(", ")}`,
      ...(action ? [`${action.command} ${operand}`] : []),
      ...puts.map(
        ({ tag, typeName, key, tint, due }) =>
          `put ${typeName} ${tag}, key ${key}, tint ${tint}${due > now ? `, due at ${due}` : ""}`,
      ),
      ...[...seen.effects].map(
        ([channel, effects]) => `saw ${channel}: ${effects.map(({ text }) => text).join(", ")}`,
      ),
      ...instances.map(
        ([tag, { state, reason, waiting_for }]) =>
          `saw ${tag} ${state} ${reason ?? waiting_for ?? ""}`,
      ),
      ...[...seen.messages]
        .filter(([, { waitsIn }]) => waitsIn)
        .map(([tag, { waitsIn }]) => `saw ${tag} ${waitsIn}`),
    ].join("\n    ");
  }

  report() {
    const rounds = new Set([...this.explanation.rounds, this.round]);
    return [
      `seed ${this.seed} failed: ${this.wrong.join("\n    and ")}`,
      ...this.sources,
      ...[...rounds].map((round) => this.describeRound(round)),
      ...[...this.round.seen.takers].map(([tag, taker]) => `    saw ${tag} go to ${taker}`),
      `To rerun it alone: make model SEED=${this.seed} HISTORIES=1\n`,
    ].join("\n");
  }
}
