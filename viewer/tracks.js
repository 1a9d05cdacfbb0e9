// The timeline's rows, and their data cut into columns.
import { threadName } from "./profile.js";
import { eventsHaveLength, sum } from "./weights.js";

/** @import { Profile } from "./profile.js" */
/** @typedef {{kind: "thread", title: string, thread: number, items: Int32Array, total: number}} ThreadTrack */
/** @typedef {{kind: "curve", title: string, unit: string, items: number[], peak: number}} CurveTrack */
/** @typedef {{kind: "markers", title: string}} MarkerTrack */
/** @typedef {{kind: "spans", title: string, thread: number, items: number[]}} SpanTrack */
/** @typedef {ThreadTrack | CurveTrack | MarkerTrack | SpanTrack} Track */

/** Further curves follow the threads, lest a hundred processes push those out of sight. */
const CURVES_ON_TOP = 2;

/**
 * @param {Profile} profile
 * @returns {ThreadTrack[]} The busiest first.
 */
function threadTracks(profile) {
  const { events, samples, threads } = profile;
  const starts = new Int32Array(Math.max(1, threads.length) + 1);
  const totals = new Float64Array(starts.length);
  const cpu = samples.values[profile.metrics.findIndex(({ name }) => name === "cpu")];
  (cpu ?? samples.values[profile.timelineMetric]).forEach(
    (value, sample) => (totals[samples.thread[sample]] += value),
  );
  for (let event = 0; event < events.sample.length; event++)
    starts[samples.thread[events.sample[event]] + 1]++;
  for (let thread = 1; thread < starts.length; thread++) starts[thread] += starts[thread - 1];
  const byThread = new Int32Array(events.sample.length);
  const next = starts.slice();
  for (let event = 0; event < byThread.length; event++)
    byThread[next[samples.thread[events.sample[event]]]++] = event;
  return threads
    .map((_, thread) => ({
      kind: /** @type {const} */ ("thread"),
      title: threadName(profile, thread),
      thread,
      items: byThread.subarray(starts[thread], starts[thread + 1]),
      total: totals[thread],
    }))
    .filter(({ items }) => items.length)
    .sort((a, b) => b.total - a.total);
}

/**
 * Puts a track of its spans above each thread that has any.
 * @param {Profile} profile
 * @param {ThreadTrack[]} threads
 * @returns {Track[]}
 */
function withSpanTracks(profile, threads) {
  /** @type {Map<number, SpanTrack>} */
  const tracks = new Map();
  profile.spans.thread.forEach((thread, span) => {
    if (!span) return;
    const title = `Spans of ${threadName(profile, thread)}`;
    const track = tracks.get(thread) ?? { kind: "spans", title, thread, items: [] };
    tracks.set(thread, track);
    track.items.push(span);
  });
  const paired = threads.flatMap((track) => {
    const spans = tracks.get(track.thread);
    tracks.delete(track.thread);
    return spans ? [spans, track] : [track];
  });
  return [...paired, ...tracks.values()];
}

/** @param {Profile} profile */
function curveTracks({ points, processes }) {
  /** @type {Map<string, CurveTrack>} */
  const curves = new Map();
  const hasSeveral = points.process.some((process) => process !== points.process[0]);
  points.name.forEach((name, point) => {
    const key = `${points.process[point]} ${name}`;
    const title = hasSeveral ? `${name} ${processes[points.process[point]].pid}` : name;
    const curve = curves.get(key) ?? { kind: "curve", title, unit: points.unit[point], items: [], peak: 0 };
    curves.set(key, curve);
    curve.items.push(point);
    curve.peak = Math.max(curve.peak, points.value[point]);
  });
  return [...curves.values()].sort((a, b) => b.peak - a.peak);
}

/**
 * @param {Profile} profile
 * @returns {Track[]}
 */
export function listTracks(profile) {
  const curves = curveTracks(profile);
  /** @type {MarkerTrack[]} */
  const markers = profile.markers.time.length ? [{ kind: "markers", title: "Markers" }] : [];
  const threads = withSpanTracks(profile, profile.events.time.length ? threadTracks(profile) : []);
  return [...markers, ...curves.slice(0, CURVES_ON_TOP), ...threads, ...curves.slice(CURVES_ON_TOP)];
}

/**
 * The first and the last moment.
 * @param {Profile} profile
 */
export function extentOf({ events, markers, points, spans }) {
  const ends = spans.time.map((time, span) => time + spans.duration[span]).sort();
  const lists = [events.time, markers.time, points.time, ends].filter((times) => times.length);
  const first = Math.min(0, ...lists.map((times) => times[0]));
  return [first, Math.max(first + 1000, ...lists.map((times) => times[times.length - 1]))];
}

/**
 * What colours the events: the thread's state where the profile has that label, or else the category.
 * @param {Profile} profile
 */
export function readSeries({ labels, samples, stacks, categories }) {
  const pairs = labels.pairs.flatMap(({ key }, pair) => (key === "state" ? [pair] : [])).slice(0, 254);
  if (!pairs.length) {
    return {
      areStates: false,
      names: categories,
      ofSample: Uint8Array.from(samples.stack, (stack) => stacks.category[stack]),
    };
  }
  const isRunning = (/** @type {number} */ pair) => Number(labels.pairs[pair].value === "running");
  pairs.sort((a, b) => isRunning(b) - isRunning(a));
  const ofSet = labels.sets.map((set) => pairs.findIndex((pair) => set.includes(pair)));
  return {
    areStates: true,
    names: [...pairs.map((pair) => labels.pairs[pair].value), "no state"],
    ofSample: Uint8Array.from(samples.labels, (set) => (ofSet[set] < 0 ? pairs.length : ofSet[set])),
  };
}

/**
 * A thread's value for each column and series. An event that lasts is spread over its columns.
 * @param {Profile} profile
 * @param {ThreadTrack} track
 * @param {{series: ReturnType<typeof readSeries>, mask: Uint8Array, from: number, to: number, columns: number}} grid
 */
export function cutIntoColumns(profile, { items }, { series, mask, from, to, columns }) {
  const { time, value, sample } = profile.events;
  const stride = series.names.length;
  const cells = new Float64Array(columns * stride);
  const step = (to - from) / columns;
  const hasLength = eventsHaveLength(profile);
  // A thread is in one state at a time, but its waits for a processor are only noticed afterwards.
  let start = Infinity;
  for (let i = items.length - 1; i >= 0; i--) {
    const event = items[i];
    const end = Math.min((time[event] - from) / step, series.areStates ? start : Infinity);
    start = hasLength ? end - value[event] / step : end;
    if (end < 0 || start > columns || !mask[sample[event]]) continue;
    const offset = series.ofSample[sample[event]];
    if (!hasLength) cells[Math.min(columns - 1, Math.floor(end)) * stride + offset] += value[event];
    else {
      for (let column = Math.max(0, Math.floor(start)); column < end && column < columns; column++) {
        cells[column * stride + offset] += (Math.min(end, column + 1) - Math.max(start, column)) * step;
      }
    }
  }
  return cells;
}

/**
 * Gives each column the mix of series around it, and keeps its height. With a sample or two to a
 * column, the true mix is only confetti.
 * @param {Float64Array} cells
 * @param {number} stride
 * @param {number} radius In columns.
 */
export function blend(cells, stride, radius) {
  const columns = cells.length / stride;
  const blended = new Float64Array(cells.length);
  for (let column = 0; column < columns; column++) {
    const mix = blended.subarray(column * stride, (column + 1) * stride);
    const height = sum(cells.subarray(column * stride, (column + 1) * stride));
    if (!height) continue;
    for (let other = Math.max(0, column - radius); other <= column + radius && other < columns; other++) {
      const weight = radius + 1 - Math.abs(other - column);
      for (let series = 0; series < stride; series++) mix[series] += weight * cells[other * stride + series];
    }
    const scale = height / (sum(mix) || 1);
    for (let series = 0; series < stride; series++) mix[series] *= scale;
  }
  return blended;
}
