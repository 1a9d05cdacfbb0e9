// How much of each sample counts under the reader's filters.

/** @import { Profile } from "./profile.js" */

/** A metric has times if this much of it lies in samples that the timeline's metric measured too. */
const LEAST_TIMED_SHARE = 0.9;

/**
 * @param {Profile} profile
 * @param {number[]} functions
 */
function stacksThrough({ stacks, frames, functions: { name } }, functions) {
  const isChosen = new Uint8Array(name.length);
  for (const id of functions) isChosen[id] = 1;
  const marks = new Uint8Array(stacks.parent.length);
  for (let stack = 1; stack < marks.length; stack++) {
    marks[stack] = marks[stacks.parent[stack]] | isChosen[frames.function[stacks.frame[stack]]];
  }
  return marks;
}

/**
 * The sets of labels whose spans are those of one span, or more.
 * @param {Profile} profile
 * @param {number} span
 */
function setsInside({ labels: { pairs, sets, rest }, spans }, span) {
  let path = spans.labels[span];
  while (path && pairs[sets[path][0]]?.key !== "span") path = rest[path];
  const marks = new Uint8Array(sets.length);
  for (let set = 1; set < marks.length; set++) marks[set] = set === path ? 1 : marks[rest[set]];
  return marks;
}

/**
 * The samples that pass the filters on what ran.
 * @param {Profile} profile
 * @param {number[]} labels
 * @param {number} span
 * @param {number} category
 * @param {number[]} focus
 * @param {number[]} ignore
 */
export function maskByContent(profile, labels, span, category, focus, ignore) {
  const { samples, stacks } = profile;
  const inside = span > 0 ? setsInside(profile, span) : null;
  const hasLabels = profile.labels.sets.map(
    (set, id) => inside?.[id] !== 0 && labels.every((pair) => set.includes(pair)),
  );
  const focused = focus.length ? stacksThrough(profile, focus) : null;
  const ignored = ignore.length ? stacksThrough(profile, ignore) : null;
  return new Uint8Array(samples.stack.length).map((_, sample) => {
    const stack = samples.stack[sample];
    const isInCategory = category < 0 || stacks.category[stack] === category;
    return Number(
      hasLabels[samples.labels[sample]] && isInCategory && focused?.[stack] !== 0 && !ignored?.[stack],
    );
  });
}

/**
 * @param {Profile} profile
 * @param {Uint8Array} mask
 * @param {number} thread
 * @param {number} process
 */
export function maskByThread({ samples, threads }, mask, thread, process) {
  if (thread < 0 && process < 0) return mask;
  const passes = threads.map((row, id) => (thread < 0 ? row.process === process : id === thread));
  return mask.map((bit, sample) => bit & Number(passes[samples.thread[sample]]));
}

/**
 * Whether events last for as long as their value says.
 * @param {Profile} profile
 */
export function eventsHaveLength(profile) {
  return profile.metrics[profile.timelineMetric]?.unit === "nanoseconds";
}

/**
 * For each sample, the fraction of it that happened in the range.
 * @param {Profile} profile
 * @param {number[]} range
 */
export function fractionsInRange(profile, [from, to]) {
  const { time, value, sample } = profile.events;
  const whole = profile.samples.values[profile.timelineMetric];
  const inside = new Float64Array(whole.length);
  const hasLength = eventsHaveLength(profile);
  for (let event = 0; event < time.length; event++) {
    const end = time[event];
    if (end < from) continue;
    if (!hasLength) {
      if (end <= to) inside[sample[event]] += value[event];
    } else if (end - value[event] < to) {
      inside[sample[event]] += Math.min(end, to) - Math.max(end - value[event], from);
    }
  }
  for (let i = 0; i < inside.length; i++) inside[i] = whole[i] ? inside[i] / whole[i] : 0;
  return inside;
}

/**
 * Whether a range of time can say anything about a metric, and the share of the timeline's own
 * metric that the events cover.
 * @param {Profile} profile
 * @param {number} metric
 */
export function timing(profile, metric) {
  if (!profile.events.time.length) return { isTimed: false, coverage: 0 };
  const clock = profile.samples.values[profile.timelineMetric];
  const values = profile.samples.values[metric];
  const timed = sum(values.filter((_, sample) => clock[sample] !== 0));
  return {
    isTimed: timed >= LEAST_TIMED_SHARE * sum(values),
    coverage: sum(profile.events.value) / sum(clock),
  };
}

/**
 * @param {Float64Array} values
 * @param {Uint8Array} mask
 * @param {Float64Array | null} fractions
 * @param {number} first The samples of one run are `first` up to `last`.
 * @param {number} last
 */
export function weigh(values, mask, fractions, first, last) {
  const weights = new Float64Array(values.length);
  for (let sample = first; sample < last; sample++) {
    if (mask[sample]) weights[sample] = fractions ? values[sample] * fractions[sample] : values[sample];
  }
  return weights;
}

/** @param {Float64Array} values */
export function sum(values) {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}
