// Takes many histories through their rounds in one box, in lockstep, so that a round of all of them
// costs a handful of processes. A history that fails is left as it stands, and the others go on.

import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { GROUP, calendarOf } from "./calendar.mjs";
import { DELAY, History } from "./history.mjs";
import { randomFrom } from "./random.mjs";
import { DESK, flowName } from "./text.mjs";
import { Tools, lines } from "./tools.mjs";

const TABLE = "PRAGMA journal_mode = WAL; CREATE TABLE effect (tag, via, text, ok CHECK (ok))";

// A search for leaks adds a third to a short run of a tool, so only one box in this many has it.
const LEAK_STRIDE = 4;

export class Box {
  constructor(seeds, folder, address) {
    this.folder = folder;
    this.tools = new Tools(folder, address, Math.floor(seeds[0] / GROUP) % LEAK_STRIDE === 0);
    this.histories = seeds.map((seed) => new History(seed));
    this.byName = new Map(this.histories.map((history) => [history.name, history]));
    this.tags = new Map(); // The tag of each message that was put, by its id.
    this.rowsRead = 0;
    this.kills = 0;
    this.migrations = { migrated: 0, left: 0 }; // Of instances.
    this.isDeskPaused = false;
  }

  get going() {
    return this.histories.filter(({ wrong }) => !wrong);
  }

  // Tags and the names of flows begin with the name of their history.
  historyOf(name) {
    const history = this.byName.get(/^h\d+/.exec(name)?.[0]);
    return history?.wrong ? undefined : history;
  }

  async run() {
    await this.prepare();
    for (const day of calendarOf(this.histories[0].seed)) {
      this.tools.setRound(day);
      for (const history of this.going) history.plan(day);
      writeFileSync(`${this.folder}/steps`, "");
      this.stderr = "";
      await this.actOnBox(day);
      await this.actOnHistories();

      // In every other round, messages have just reached the instances that are migrated.
      if (day.number % 2 === 0) await this.migrate();
      await this.put(day.now, "");
      await this.put(day.now + DELAY, ` --delay ${DELAY}m`);
      if (day.number % 2 === 1) await this.migrate();
      await this.runFlows(day);
      await this.readEffects();
      await this.readListings();
      for (const history of this.going) history.check();
      const puzzles = this.going.filter(({ isPuzzling }) => isPuzzling);
      await this.readTakers(puzzles.flatMap(({ rivals }) => rivals));
      for (const history of puzzles) history.explain();
    }
    await this.tools.run("mbox-ctl verify");
  }

  write(history, flow) {
    const file = `${flowName(history.name, flow.role)}.flow`;
    writeFileSync(`${this.folder}/${file}`, history.write(flow));
    return file;
  }

  async prepare() {
    copyFileSync(new URL("step", import.meta.url), `${this.folder}/step`);
    await this.tools.run("sqlite3 books.db", { operands: [TABLE] });
    await this.tools.run("mbox-send desk --declare", { operands: DESK });
    writeFileSync(`${this.folder}/ports.flow`, "flow ports\nport out\nreceive m\nsend $m to out\n");
    const children = this.histories
      .filter(({ child }) => child)
      .map((history) => this.write(history, history.child));
    await this.tools.run("scope-run --declare ports.flow", { operands: children });
    await this.tools.run("mbox-sub out -t note --declare");
  }

  async actOnBox({ purges, deskPaused }) {
    if (purges)
      await this.tools.run("mbox-ctl purge --older-than 0s --force", {
        environment: { SAGABOX_CLOCK: undefined },
      });
    if (deskPaused !== this.isDeskPaused)
      await this.tools.run(`mbox-ctl ${deskPaused ? "pause" : "unpause"} desk`);
    this.isDeskPaused = deskPaused;
  }

  operandOf(history) {
    const { flow, instance, message } = history.round.action;
    const seen = history.explanation.rounds.at(-1)?.seen;
    if (flow) return this.write(history, flow);
    if (instance) return seen.instances.get(instance).id;
    return message ? seen.messages.get(message).ref : history.name;
  }

  async actOnHistories() {
    const commands = new Map();
    for (const history of this.going.filter(({ round }) => round.action)) {
      const { command, statuses, isAlone } = history.round.action;
      const key = isAlone ? history.name : command;
      if (!commands.has(key)) commands.set(key, { command, statuses, operands: [] });
      commands.get(key).operands.push(this.operandOf(history));
    }

    // Of these only compensate runs flows, and it comes last.
    const runsFlows = ({ command }) => command.startsWith("compensate");
    const inOrder = [...commands.values()].sort((a, b) => runsFlows(a) - runsFlows(b));
    for (const { command, ...options } of inOrder)
      this.stderr += (await this.tools.run(command, options)).stderr;
  }

  async migrate() {
    const histories = this.going.filter(({ round }) => round.action?.migration);
    const operands = histories.flatMap(({ round, explanation }) => {
      const { flows, tags } = round.action.migration;
      return flows ?? tags.map((tag) => explanation.rounds.at(-1).seen.instances.get(tag).id);
    });
    if (operands.length === 0) return;
    const groups = await this.tools.json("mbox-ctl migrate --json", { operands, statuses: [0, 1] });
    for (const { action, count } of groups) this.migrations[action] += count;
    for (const history of histories) {
      const own = groups.filter(({ flow }) => this.historyOf(flow) === history);
      history.wrong = history.editions.note(history.round.action.migration, own);
    }
  }

  // The status is 1 if a reply has no key.
  async put(due, option) {
    const puts = this.going.flatMap(({ round }) =>
      round.puts.filter((message) => message.due === due),
    );
    if (puts.length === 0) return;
    const input = puts
      .map(
        ({ typeName, tag, key, tint }) =>
          `${JSON.stringify({ type: typeName, body: { id: tag, key, tint } })}\n`,
      )
      .join("");
    const news = await this.tools.json(`mbox-put --envelopes${option}`, {
      input,
      statuses: [0, 1],
    });
    for (const [index, { tag }] of puts.entries()) this.tags.set(news[index].id, tag);
  }

  // Each kill comes when some more steps have begun, so it finds work under way on any machine.
  async runFlows({ number, kills }) {
    const random = randomFrom(this.histories[0].seed, 4, number);
    const file = `${this.folder}/steps`;
    for (let run = 0; ; run++) {
      const size =
        readFileSync(file).length +
        1 +
        random.below((number === 0 ? 20 : 4) * (this.histories.length + 3));
      const killWhen = run < kills && { file, size };
      const { stderr, wasKilled } = await this.tools.run("scope-run -q -j 4", {
        statuses: [0, 1],
        killWhen,
      });
      this.stderr += stderr;
      if (!wasKilled) return;
      this.kills++;
    }
  }

  async readEffects() {
    const see = (tag, ...effect) => this.historyOf(tag)?.see(tag, ...effect);
    for (const line of lines(readFileSync(`${this.folder}/steps`, "utf8"))) {
      const [key, marked, ...text] = line.split(" ");
      const [tag, ...mark] = marked.split(":");
      const history = this.historyOf(tag);
      if (history) history.wrong = history.editions.check(tag, ...mark);
      see(tag, "step", text.join(" "), key);
    }
    for (const [, tag, text] of this.stderr.matchAll(/: logged (h\w+) (.*)/g))
      see(tag, "log", text);
    for (const { tag, text } of await this.tools.json("mbox-sub out --ack --body"))
      see(tag, "out", text);
    const query = `SELECT json_array(tag, via, text) FROM effect WHERE rowid > ${this.rowsRead}`;
    for (const row of await this.tools.json("sqlite3 books.db", { operands: [query] })) {
      this.rowsRead++;
      see(...row);
    }
  }

  async readListings() {
    const findings = new Map();
    for (const finding of await this.tools.json("poison-check --json --grace 0s --max-age 30d", {
      statuses: [0, 1],
    }))
      findings.set(finding.ref, [...(findings.get(finding.ref) ?? []), finding]);
    const isListed = (ref, test) => (findings.get(ref) ?? []).some(test);

    for (const { id, where } of await this.tools.json("mbox-ls messages --json -t in.*")) {
      const tag = this.tags.get(id);
      const history = this.historyOf(tag);
      const places = where.filter(({ ref }) => ref.includes("@"));
      const { ref, state } = places[0] ?? {};
      if (!history) continue;
      if (places.length > 1)
        history.wrong = [`${tag} waits in more than one place: ${JSON.stringify(places)}`];
      if (state === "unrouted") history.unrouted.add(tag);
      history.round.seen.messages.set(tag, {
        ref,
        waitsIn: state,
        isListed: findings.has(ref),
        isSuspended: state === "suspended",
      });
    }

    // Two orders of events can look the same, but for whether the instance can be resumed.
    const { stderr } = await this.tools.run("poison-check -qn --resume --kind instance", {
      statuses: [0, 1, 66],
    });
    const spent = new Set(Array.from(stderr.matchAll(/(\S+): has undone its work/g), ([, id]) => id));

    for (const instance of await this.tools.json("mbox-ls instances --json")) {
      instance.isSpent = spent.has(instance.id);
      const seen = this.historyOf(instance.flow)?.round.seen;
      const tag = this.tags.get(instance.message);
      instance.isListed = isListed(instance.id, ({ kind }) => kind === "instance");
      instance.isInDoubt = isListed(
        instance.id,
        ({ kind, reason }) => kind === "in-doubt" || /step '.*' is in doubt/.test(reason),
      );
      instance.hasDoubtBehind = isListed(instance.id, ({ kind }) => kind === "in-doubt");
      instance.saysInDoubt = isListed(instance.id, ({ reason }) => reason.includes("in doubt"));
      if (seen?.instances.has(tag))
        this.historyOf(tag).wrong = [`${tag} has started two instances`];
      if (tag) seen?.instances.set(tag, instance);
      else seen?.started.push(instance);
    }
  }

  // The trail says who received what, so the search need not try every way to share it out.
  async readTakers(rivals) {
    const received = new Map(rivals.map(({ id }) => [id, []]));
    if (rivals.length === 0) return;
    const trail = await this.tools.json("mbox-trace --json", { operands: [...received.keys()] });
    for (const { event, ref, message } of trail) {
      if (event === "started" || event === "restarted") received.get(ref)?.splice(0);
      if (event === "received") received.get(ref)?.push(this.tags.get(message));
    }
    for (const { id, flow, message } of rivals)
      for (const tag of received.get(id))
        this.historyOf(flow).seeTaker(tag, this.tags.get(message) ?? id);
  }
}
