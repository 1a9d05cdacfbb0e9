// What is known about the run as a whole, and the keys.
import { make } from "./dom.js";
import { formatValue } from "./format.js";
import { overviewOf } from "./profile.js";
import { sum } from "./weights.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Fact, Packed } from "./unpack.js" */

const KEYS = [
  ["1 2 3 4 5", "Choose a view"],
  ["/", "Search, by text or regular expression"],
  ["← ↑ → ↓", "Move in the flame graph, a table or the timeline"],
  ["Enter", "Zoom in, open a branch, or show a function's source"],
  ["Backspace", "Zoom out one step"],
  ["Esc", "Clear the search, then the zoom, the selection and each filter"],
  ["i", "Invert the stacks"],
  ["f x h", "Focus on, ignore or hide the selected function"],
  ["a", "Switch between source and assembly"],
  ["r", "Go to the timeline; there, Shift with ← or → moves the range's end"],
  ["t", "Switch between light and dark"],
  ["?", "Show this page"],
];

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
  const totals = run.metrics.map(({ name, unit }, i) => [name, formatValue(sum(run.columns[`sample.value${i}`]), unit)]);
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
    const caps = (/** @type {string} */ keys) => make("span", {}, ...keys.split(" ").map((key) => make("kbd", {}, key)));
    const runs = profile.runs.toReversed().map((run) => make("article", {}, ...describeRun(run)));
    const keys = section("Keys", KEYS.map(([names, text]) => [caps(names), text]));
    const about = make("article", {}, make("h2", {}, `chiri ${profile.version}`), keys);
    this.element = make("div", { class: "view info", tabindex: 0 }, ...runs, about);
  }

  focus() {
    this.element.focus();
  }

  update() {}
}
