// Sums of the samples' weights, by node, by function, by category and by label.

/** @import { Profile } from "./profile.js" */
/** @import { Shape } from "./shape.js" */
/** @typedef {{self: Float64Array, total: Float64Array}} Sums */
/** @typedef {{callers: Map<number, number>, callees: Map<number, number>}} Neighbours */

/**
 * @param {Map<number, number>} sums
 * @param {number} key
 * @param {number} value
 */
export function addTo(sums, key, value) {
  if (value) sums.set(key, (sums.get(key) ?? 0) + value);
}

/**
 * @param {Profile} profile
 * @param {Shape} shape
 * @param {Float64Array} weights
 * @param {boolean} countsCalls A hidden function's time goes to its caller, but its calls do not.
 * @returns {Sums}
 */
export function sumByNode({ samples }, shape, weights, countsCalls) {
  const { parent, nodeOfStack, isLeafShown } = shape;
  const self = new Float64Array(parent.length);
  for (let sample = 0; sample < weights.length; sample++) {
    const stack = samples.stack[sample];
    if (weights[sample] && (!countsCalls || isLeafShown[stack])) self[nodeOfStack[stack]] += weights[sample];
  }
  const total = self.slice();
  for (let node = parent.length - 1; node > 0; node--) total[parent[node]] += total[node];
  return { self, total };
}

/**
 * A stack counts once in a function's total, however often the function is on it.
 * @param {Profile} profile
 * @param {Shape} shape
 * @param {Sums} nodes
 * @returns {Sums}
 */
export function sumByFunction(profile, shape, nodes) {
  const count = profile.functions.name.length;
  const self = new Float64Array(count);
  const total = new Float64Array(count);
  const countedUntil = new Int32Array(count);
  for (let node = 1; node < shape.end.length; node++) {
    if (!nodes.total[node] && !nodes.self[node]) continue;
    const id = shape.function[node];
    self[id] += nodes.self[node];
    if (node < countedUntil[id]) continue;
    total[id] += nodes.total[node];
    countedUntil[id] = shape.end[node];
  }
  return { self, total };
}

/**
 * What flows along each call into and out of a function.
 * @param {Shape} shape
 * @param {Float64Array} values By node.
 * @param {number} id
 * @param {boolean} countsOnce Recursion repeats a call on one stack; its cost is not repeated.
 * @returns {Neighbours}
 */
export function neighboursInTree(shape, values, id, countsOnce) {
  const side = () => {
    /** @type {Map<number, number>} */
    const sums = new Map();
    /** @type {Map<number, number>} */
    const countedUntil = new Map();
    const add = (/** @type {number} */ other, /** @type {number} */ node) => {
      if (countsOnce && node < (countedUntil.get(other) ?? 0)) return;
      countedUntil.set(other, shape.end[node]);
      addTo(sums, other, values[node]);
    };
    return { sums, add };
  };
  const [callers, callees] = [side(), side()];
  for (let node = 1; node < values.length; node++) {
    const parent = shape.parent[node];
    if (!parent || !values[node]) continue;
    if (shape.function[node] === id) callers.add(shape.function[parent], node);
    if (shape.function[parent] === id) callees.add(shape.function[node], node);
  }
  return { callers: callers.sums, callees: callees.sums };
}

/**
 * Sums the samples by category and by label.
 * @param {Profile} profile
 * @param {Float64Array} weights
 * @param {(stack: number) => number | boolean} counts
 */
export function breakDown({ samples, stacks, labels }, weights, counts) {
  /** @type {Map<number, number>} */
  const byCategory = new Map();
  /** @type {Map<number, number>} */
  const byLabel = new Map();
  const categories = new Float64Array(256);
  const sets = new Float64Array(labels.sets.length);
  for (let sample = 0; sample < weights.length; sample++) {
    if (!weights[sample] || !counts(samples.stack[sample])) continue;
    categories[stacks.category[samples.stack[sample]]] += weights[sample];
    sets[samples.labels[sample]] += weights[sample];
  }
  categories.forEach((value, category) => addTo(byCategory, category, value));
  sets.forEach((value, set) => labels.sets[set].forEach((pair) => addTo(byLabel, pair, value)));
  return { byCategory, byLabel };
}
