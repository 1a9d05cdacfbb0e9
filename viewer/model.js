// What the views show: the profile as the present state selects it. Each step is computed when
// first asked for, and again only when one of its inputs has changed.
import { Branch } from "./branch.js";
import { dominantCategories } from "./categories.js";
import { formatValue } from "./format.js";
import { Measure } from "./measure.js";
import { memo } from "./memo.js";
import { Noise } from "./noise.js";
import { FUNCTION_FLAG } from "./profile.js";
import { findMatches } from "./search.js";
import { buildShape, nodesBeneath } from "./shape.js";
import { sumByNode } from "./totals.js";
import { fractionsInRange, maskByContent, maskByThread, timing } from "./weights.js";

/** @import { Forest } from "./branch.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Shape } from "./shape.js" */
/** @import { Change } from "./noise.js" */
/** @import { State } from "./state.js" */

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
function buildTree(value, before, calls, categories, inverted, widths) {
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
  #categories = memo(dominantCategories);
  #root = memo(buildTree);
  #noise = memo((/** @type {Measure} */ before, /** @type {Measure} */ after) => {
    const [later, earlier] = this.profile.runs.map(({ metrics }) => metrics[this.metricIndex].countUnit);
    const count = (/** @type {boolean} */ isBefore) =>
      new Measure(this.profile, this.shape, this.metricIndex, this.#sampleMask, null, isBefore, "counts");
    return new Noise(
      { values: before, counts: count(true), unit: earlier },
      { values: after, counts: count(false), unit: later },
    );
  });
  #matches = memo(findMatches);
  #matched = memo(sumMatches);
  #beneath = memo((/** @type {Shape} */ shape, /** @type {number} */ id) => {
    const isChosen = new Uint8Array(this.profile.functions.name.length).fill(1, id, id + 1);
    return nodesBeneath(shape, isChosen);
  });

  /**
   * @param {Profile} profile
   * @param {{state: State}} store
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
    const { labels, span, category, focus, ignore } = this.state;
    return this.#contentMask(this.profile, labels, span, category, focus, ignore);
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
  isNoise(change) {
    const { before } = this;
    return before !== null && this.#noise(before, this.value).covers(change);
  }

  /**
   * Whether the function has a cost in the frames that are shown.
   * @param {number} id
   */
  shows(id) {
    return [this.value, this.before, this.calls].some((measure) => measure?.functions.total[id]);
  }

  get #sampleMask() {
    return this.#mask(this.profile, this.contentMask, this.state.thread, this.state.process);
  }

  /**
   * @param {"value" | "before" | "calls"} role
   * @param {number} metric
   */
  #measure(role, metric) {
    const { profile, state } = this;
    const fractions = this.isRangeApplied ? this.#fractions(profile, state.range) : null;
    return this.#measures[role](
      profile,
      this.shape,
      metric,
      this.#sampleMask,
      fractions,
      role === "before",
      "values",
    );
  }
}
