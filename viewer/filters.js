// The strip that names each filter in force, and says where the numbers are less than exact.
import { button, make, refill } from "./dom.js";
import { formatMoment, formatShare, formatTime } from "./format.js";
import { threadName } from "./profile.js";
import { NO_SPAN } from "./spans.js";
import { sum } from "./weights.js";

/** @import { App } from "./app.js" */
/** @import { State } from "./state.js" */
/** @typedef {[kind: string, text: string, undo: Partial<State>]} Filter */

const FULL_COVERAGE = 0.99;

/**
 * @param {App} app
 * @returns {Filter[]}
 */
export function activeFilters({ profile, state }) {
  /** @type {Filter[]} */
  const filters = [];
  if (state.thread >= 0) filters.push(["thread", threadName(profile, state.thread), { thread: -1 }]);
  if (state.process >= 0)
    filters.push(["process", String(profile.processes[state.process].pid), { process: -1 }]);
  for (const pair of state.labels) {
    const { key, value } = profile.labels.pairs[pair];
    filters.push([key, value, { labels: state.labels.filter((other) => other !== pair) }]);
  }
  if (state.category >= 0) filters.push(["category", profile.categories[state.category], { category: -1 }]);
  for (const kind of /** @type {const} */ (["focus", "ignore", "hide"])) {
    const [first, ...others] = state[kind].map((id) => profile.functions.name[id]);
    if (first !== undefined)
      filters.push([kind, others.length ? `${first} and ${others.length} more` : first, { [kind]: [] }]);
  }
  if (state.range.length) {
    const moments = state.range.map((time) => formatMoment(time, (state.range[1] - state.range[0]) / 100));
    filters.push(["range", moments.join(" – "), { range: [] }]);
  }
  if (state.span > 0) filters.push(["one span of", formatTime(profile.spans.duration[state.span]), NO_SPAN]);
  return filters;
}

/** @param {App} app */
function rangeCaveat({ model, profile, state }) {
  if (!state.range.length) return "";
  const { name } = model.metric;
  if (!model.timing.isTimed) return `The range is not applied: the profile has no times for ${name}.`;
  const clock = profile.metrics[profile.timelineMetric].name;
  const caveats = [
    clock !== name && `In a range, ${name} is estimated from each stack's ${clock}.`,
    model.timing.coverage < FULL_COVERAGE &&
      `The timeline holds only ${formatShare(model.timing.coverage, 1)} of ${clock}.`,
  ];
  return caveats.filter(Boolean).join(" ");
}

export class Filters {
  element = make("div", { class: "filters", role: "group", "aria-label": "Filters" });

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  update() {
    const { app } = this;
    const { model, profile } = app;
    const chips = activeFilters(app).map(([kind, text, undo]) => {
      const parts = [make("span", "muted", kind), make("span", "name", text), make("span", "muted", "×")];
      return button({ class: "chip", title: "Remove this filter" }, () => app.store.go(undo), ...parts);
    });
    const whole = sum(profile.samples.values[model.metricIndex].subarray(0, profile.samples.firstBefore));
    const share = `${formatShare(model.value.total, whole)} of the profile`;
    const caveat = rangeCaveat(app);
    const fixed =
      profile.fixedFilters.length > 0 &&
      make("span", "muted", `Written with ${profile.fixedFilters.join(" ")}`);
    this.element.hidden = !chips.length && !fixed;
    refill(
      this.element,
      fixed,
      ...chips,
      chips.length > 0 && make("span", "muted", share),
      caveat && make("span", "caveat", caveat),
    );
  }
}
