// What is known about the run as a whole.
import { make } from "./dom.js";
import { formatValue } from "./format.js";
import { overviewOf } from "./profile.js";
import { sum } from "./weights.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Fact, Packed } from "./unpack.js" */

/**
 * @param {string} title
 * @param {[Child, Child][]} rows
 */
function section(title, rows) {
  const items = rows.flatMap(([term, text]) => [make("dt", {}, term), make("dd", {}, text)]);
  return rows.length > 0 && make("section", {}, make("h3", {}, title), make("dl", {}, ...items));
}

/**
 * @param {Fact} fact
 * @returns {[string, string]}
 */
function describeFact({ name, text, unit, number }) {
  if (name === "started_unix_ns") return ["started", new Date(number / 1e6).toLocaleString()];
  return [name.replace(/_(ns|bytes)$/, "").replaceAll("_", " "), unit ? formatValue(number, unit) : text];
}

/** @param {Packed} run */
function describeRun(run) {
  /** @type {[Child, Child][]} */
  const totals = run.metrics.map(({ name, unit }, i) => [
    name,
    formatValue(sum(run.columns[`sample.value${i}`]), unit),
  ]);
  return [
    make("h2", {}, run.title),
    section("Summary", overviewOf(run)),
    section("Totals", totals),
    section("Facts", run.facts.map(describeFact)),
  ];
}

export class InfoView {
  /** @param {App} app */
  constructor({ profile }) {
    const runs = profile.runs.toReversed().map((run) => make("article", {}, ...describeRun(run)));
    this.element = make("div", { class: "view info", tabindex: 0 }, ...runs);
  }

  focus() {
    this.element.focus();
  }

  update() {}
}
