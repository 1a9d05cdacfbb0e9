// Which changes sampling alone could give, under the reader's filters. This is the test of
// src/tool/analysis/comparison.c, and must give the same verdicts.

/** @import { Measure } from "./measure.js" */
/** @typedef {{before: number, after: number, id?: number, part?: "self" | "total"}} Change Of a function, or else of the whole. */
/** @typedef {{values: Measure, counts: Measure, unit: number}} Run One sample adds `unit` to the counts. */

const FEWEST_DEVIATIONS = 3;
const FALSE_ALARM_RATE = 0.05;

/**
 * The chance that a normal variable lies beyond so many standard deviations, for 3 or more: by
 * Laplace's continued fraction.
 * @param {number} deviations
 */
function tailChance(deviations) {
  let fraction = deviations;
  for (let term = 60; term > 0; term--) fraction = deviations + term / fraction;
  return (Math.sqrt(2 / Math.PI) * Math.exp(-(deviations ** 2) / 2)) / fraction;
}

/**
 * What one sample of a function weighs, or one of the whole run.
 * @param {Run} run
 * @param {Change} change
 */
function sampleWeight({ values, counts, unit }, { id = -1, part = "total" }) {
  const count = counts.functions[part][id];
  if (count) return Math.abs((values.functions[part][id] * unit) / count);
  return counts.total ? Math.abs((values.total * unit) / counts.total) : 0;
}

export class Noise {
  /**
   * @param {Run} before
   * @param {Run} after
   */
  constructor(before, after) {
    this.runs = [before, after];
    // Bonferroni's correction, over the functions that have enough samples to be significant at all.
    const tests = after.values.functions.total.filter((value, id) => {
      const change = { id, before: before.values.functions.total[id], after: value };
      return Math.abs(Math.round(change.before)) + Math.abs(value) > this.#limit(change, FEWEST_DEVIATIONS);
    }).length;
    this.deviations = FEWEST_DEVIATIONS;
    while (tailChance(this.deviations) * tests > FALSE_ALARM_RATE) this.deviations += 0.01;
  }

  /** @param {Change} change */
  covers(change) {
    const deviations = (change.id ?? -1) < 0 ? FEWEST_DEVIATIONS : this.deviations;
    return Math.abs(change.after - Math.round(change.before)) <= this.#limit(change, deviations);
  }

  /**
   * The largest difference that is not significant.
   * @param {Change} change
   * @param {number} deviations
   */
  #limit(change, deviations) {
    const [earlier, later] = this.runs.map((run) => sampleWeight(run, change));
    const variance = Math.abs(change.before) * later + Math.abs(change.after) * earlier;
    const skew = ((deviations ** 2 - 1) / 6) * Math.abs(later - earlier);
    return Math.floor(deviations * Math.sqrt(variance) + skew);
  }
}
