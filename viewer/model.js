// What the views show: the profile as the present state selects it. Each step is computed when
// first asked for, and again only when one of its inputs has changed.
import { Branch } from "./branch.js";
import { chiefCategories } from "./categories.js";
import { formatValue } from "./format.js";
import { Measure } from "./measure.js";
import { memo } from "./memo.js";
import { FUNCTION_FLAG } from "./profile.js";
import { buildShape, nodesBeneath } from "./shape.js";
import { sumByNode } from "./totals.js";
import { fractionsInRange, maskByContent, maskByThread, timing } from "./weights.js";

/** @import { Forest } from "./branch.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Shape } from "./shape.js" */
/** @import { Store } from "./state.js" */
/** @import { Noise } from "./unpack.js" */
/** @typedef {{before: number, after: number, id?: number, part?: "self" | "total"}} Change Of a function, or else of the whole. */

/**
 * A name matches if it holds the text, or matches it as a regular expression.
 * @param {Profile} profile
 * @param {string} search
 */
function findMatches({ functions }, search) {
  if (!search) return null;
  const text = search.toLowerCase();
  let pattern = /(?!)/;
  try {
    pattern = new RegExp(search, "i");
  } catch {
    // Such as "operator(": it is plain text.
  }
  return Uint8Array.from(functions.name, (name) =>
    Number(name.toLowerCase().includes(text) || pattern.test(name)),
  );
}

/**
 * @param {Shape} shape
 * @param {Measure} measure
 * @param {Uint8Array} matches
 */
function sumMatches(shape, { nodes }, matches) {
  let total = 0;
  for (let node = 1; node < shape.end.length;) {
    if (matches[shape.function[node]]) total += nodes.total[node];
    node = matches[shape.function[node]] ? shape.end[node] : node + 1;
  }
  return total;
}

/**
 * @param {Measure} value
 * @param {Measure | null} before
 * @param {string} widths
 */
function widthsOf(value, before, widths) {
  const measures = before ? ({ after: [value], before: [before] }[widths] ?? [value, before]) : [value];
  if (measures.length === 1 && !measures[0].weights.some((weight) => weight < 0)) return measures[0].nodes;
  const sizes = value.weights.map((_, sample) =>
    measures.reduce((size, { weights }) => size + Math.abs(weights[sample]), 0),
  );
  return sumByNode(value.profile, value.shape, sizes, value.countsCalls);
}

/**
 * @param {Measure} value
 * @param {Measure | null} before
 * @param {Measure | null} calls
 * @param {Forest["categories"]} categories
 * @param {boolean} inverted
 * @param {string} widths
 */
function plantTree(value, before, calls, categories, inverted, widths) {
  const sums = { value: value.nodes, before: before?.nodes ?? null, calls: calls?.nodes ?? null };
  return Branch.root({
    shape: value.shape,
    inverted,
    categories,
    width: widthsOf(value, before, widths),
    ...sums,
  });
}

const measureOnce = () =>
  memo((/** @type {ConstructorParameters<typeof Measure>} */ ...inputs) => new Measure(...inputs));

export class Model {
  #shape = memo(buildShape);
  #contentMask = memo(maskByContent);
  #mask = memo(maskByThread);
  #fractions = memo(fractionsInRange);
  #timing = memo(timing);
  #measures = { value: measureOnce(), before: measureOnce(), calls: measureOnce() };
  #categories = memo(chiefCategories);
  #root = memo(plantTree);
  #noise = memo(
    (/** @type {Noise} */ { functions }) =>
      new Map(functions.map(([name, self, total]) => [name, { self, total }])),
  );
  #matches = memo(findMatches);
  #matched = memo(sumMatches);
  #beneath = memo((/** @type {Shape} */ shape, /** @type {number} */ id) => {
    const isChosen = new Uint8Array(this.profile.functions.name.length).fill(1, id, id + 1);
    return nodesBeneath(shape, isChosen);
  });

  /**
   * @param {Profile} profile
   * @param {Store} store
   */
  constructor(profile, store) {
    this.profile = profile;
    this.store = store;
    this.hasAllocators = profile.functions.flags.some((flags) => flags & FUNCTION_FLAG.allocator);
  }

  get state() {
    return this.store.state;
  }

  get metricIndex() {
    return Math.max(
      0,
      this.profile.metrics.findIndex(({ name }) => name === this.state.metric),
    );
  }

  get metric() {
    return this.profile.metrics[this.metricIndex];
  }

  get shape() {
    const { frames, hide, allocators } = this.state;
    return this.#shape(this.profile, frames, hide, this.hasAllocators && this.metric.isMemory && !allocators);
  }

  /** The filters but those that the timeline itself shows. */
  get contentMask() {
    const { labels, category, focus, ignore } = this.state;
    return this.#contentMask(this.profile, labels, category, focus, ignore);
  }

  get timing() {
    return this.#timing(this.profile, this.metricIndex);
  }

  get isRangeApplied() {
    return this.state.range.length > 0 && this.timing.isTimed;
  }

  get value() {
    return this.#measure("value", this.metricIndex);
  }

  get before() {
    return this.profile.isComparison ? this.#measure("before", this.metricIndex) : null;
  }

  /** The numbers of calls, where they are known and are not the metric itself. */
  get calls() {
    const { callsMetric, isComparison } = this.profile;
    return callsMetric < 0 || callsMetric === this.metricIndex || isComparison
      ? null
      : this.#measure("calls", callsMetric);
  }

  get categories() {
    return this.#categories(this.profile, this.shape, this.profile.samples.values[this.metricIndex]);
  }

  get root() {
    return this.#root(
      this.value,
      this.before,
      this.calls,
      this.categories,
      this.state.inverted,
      this.state.widths,
    );
  }

  /** By function; null without a search. */
  get matches() {
    return this.#matches(this.profile, this.state.search);
  }

  /** The value of the stacks that hold a match. */
  get matchedValue() {
    return this.matches ? this.#matched(this.shape, this.value, this.matches) : 0;
  }

  /** By node: it is the selected function, or lies beneath it. */
  get beneathSelected() {
    return this.#beneath(this.shape, this.state.selected);
  }

  /** @param {number} value */
  format(value) {
    return formatValue(value, this.metric.unit);
  }

  /**
   * Whether two runs of the same program could well differ by as much.
   * @param {Change} change
   */
  isNoise({ before, after, id = -1, part = "total" }) {
    const noise = this.profile.noise[this.metricIndex];
    const factor = this.#noise(noise).get(this.profile.functions.name[id])?.[part] ?? noise.whole;
    return Math.round(after - before) ** 2 <= factor * (Math.abs(before) + Math.abs(after));
  }

  /**
   * @param {"value" | "before" | "calls"} role
   * @param {number} metric
   */
  #measure(role, metric) {
    const { profile, state } = this;
    const mask = this.#mask(profile, this.contentMask, state.thread, state.process);
    const fractions = this.isRangeApplied ? this.#fractions(profile, state.range) : null;
    return this.#measures[role](profile, this.shape, metric, mask, fractions, role === "before");
  }
}
