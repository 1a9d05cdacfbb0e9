// One metric of one run, under the reader's filters.
import { METRIC_FLAG } from "./profile.js";
import { addTo, neighboursInTree, sumByFunction, sumByNode } from "./totals.js";
import { weigh } from "./weights.js";

/** @import { Profile } from "./profile.js" */
/** @import { Shape } from "./shape.js" */

export class Measure {
  /**
   * @param {Profile} profile
   * @param {Shape} shape
   * @param {number} metric
   * @param {Uint8Array} mask
   * @param {Float64Array | null} fractions
   * @param {boolean} isBefore It measures the earlier run of a comparison.
   * @param {"values" | "counts"} column
   */
  constructor(profile, shape, metric, mask, fractions, isBefore, column) {
    const { samples, edges, callees } = profile;
    /** @param {{firstBefore: number, values: Float64Array[]}} table */
    const run = ({ firstBefore, values }) => ({
      values: values[metric],
      first: isBefore ? firstBefore : 0,
      last: isBefore ? values[metric].length : firstBefore,
    });
    const { values, first, last } = run({ ...samples, values: samples[column] });
    this.profile = profile;
    this.shape = shape;
    this.countsCalls = Boolean(profile.metrics[metric].flags & METRIC_FLAG.countsCalls);
    this.edges = run(edges);
    this.weights = weigh(values, mask, fractions, first, last);
    this.nodes = sumByNode(profile, shape, this.weights, this.countsCalls);
    this.total = this.nodes.total[0];
    this.functions = sumByFunction(profile, shape, this.nodes);
    const beneath = run(callees);
    for (let row = beneath.first; row < beneath.last; row++) {
      this.functions.total[callees.function[row]] += beneath.values[row];
    }
    if (this.countsCalls) this.functions.total = this.functions.self;
  }

  /**
   * From the stacks, or from the edges of a profile that has no stacks.
   * @param {number} id
   */
  neighbours(id) {
    const { profile, shape, nodes, countsCalls } = this;
    const { edges, frames } = profile;
    const neighbours = neighboursInTree(shape, countsCalls ? nodes.self : nodes.total, id, !countsCalls);
    const values = countsCalls ? edges.calls : this.edges.values;
    for (let edge = this.edges.first; edge < this.edges.last; edge++) {
      const caller = frames.function[edges.caller[edge]];
      if (edges.callee[edge] === id) addTo(neighbours.callers, caller, values[edge]);
      if (caller === id) addTo(neighbours.callees, edges.callee[edge], values[edge]);
    }
    if (profile.hasEdgesOnly && !countsCalls) {
      // Within a recursion, a call's cost is counted again at each level.
      const { total } = this.functions;
      for (const side of [neighbours.callers, neighbours.callees])
        side.forEach((value, other) => side.set(other, Math.min(value, total[id], total[other])));
    }
    return neighbours;
  }
}
