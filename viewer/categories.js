// The one category that colours each node and function. A method may be interpreted at first
// and compiled later, and memcpy may work for the collector: the greater part decides.

/** @import { Profile } from "./profile.js" */
/** @import { Shape } from "./shape.js" */

/** Only a leaf is sure to be known as compiled, so a frame's own samples count for more. */
const SELF_VOTES = 50;

/** Boyer and Moore's majority vote, with weights, for many items at once. */
class Ballot {
  /** @param {number} count */
  constructor(count) {
    this.winner = new Uint8Array(count);
    this.lead = new Float64Array(count);
  }

  /**
   * @param {number} item
   * @param {number} category
   * @param {number} weight
   */
  vote(item, category, weight) {
    const lead = this.lead[item] + (category === this.winner[item] ? weight : -weight);
    if (lead < 0) this.winner[item] = category;
    this.lead[item] = Math.abs(lead);
  }
}

/**
 * @param {Profile} profile
 * @param {Shape} shape
 * @param {Float64Array} values By sample.
 */
export function dominantCategories(profile, shape, values) {
  const { stacks, samples, frames } = profile;
  const totals = new Float64Array(stacks.parent.length);
  samples.stack.forEach((stack, sample) => (totals[stack] += Math.abs(values[sample])));
  const selves = totals.slice();
  const byNode = new Ballot(shape.parent.length);
  const byFunction = new Ballot(profile.functions.name.length);
  for (let stack = totals.length - 1; stack > 0; stack--) {
    // A stack without weight in this metric still decides where no other votes.
    const weight = totals[stack] + SELF_VOTES * selves[stack] || Number.EPSILON;
    totals[stacks.parent[stack]] += totals[stack];
    byFunction.vote(frames.function[stacks.frame[stack]], stacks.category[stack], weight);
    if (shape.isLeafShown[stack]) byNode.vote(shape.nodeOfStack[stack], stacks.category[stack], weight);
  }
  const ofFunction = byFunction.winner;
  // Some nodes lie only on the way to others, and end no stack.
  const ofNode = byNode.winner.map((winner, node) =>
    byNode.lead[node] ? winner : ofFunction[shape.function[node]],
  );
  return { ofNode, ofFunction };
}
