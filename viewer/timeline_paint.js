// Painting the timeline's tracks, and saying what lies under the pointer.
import { make, swatch } from "./dom.js";
import { formatMoment, formatShare, formatTime, formatValue } from "./format.js";
import { threadName } from "./profile.js";
import { repeatsInside } from "./spans.js";
import { blend, cutIntoColumns } from "./tracks.js";
import { eventsHaveLength, sum } from "./weights.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { CurveTrack, readSeries, SpanTrack, ThreadTrack, Track } from "./tracks.js" */

const COLUMN_PIXELS = 2;
const EVENTS_BLENDED = 24;
const WIDEST_BLEND = 8;
const MOST_MARKERS_TOLD = 8;
/** Where each depth of spans begins and ends, as shares of a track's height. The last holds the deeper ones too. */
const SPAN_LANES = [0, 0.62, 0.81, 1];

/** One stretch of time at one width, under one filter. */
export class Plot {
  /** @type {Map<ThreadTrack, Float64Array>} */
  #cells = new Map();

  /**
   * @param {App} app
   * @param {Track[]} tracks
   * @param {ReturnType<typeof readSeries>} series
   * @param {Uint8Array} mask
   * @param {number[]} span
   * @param {number} width
   */
  constructor(app, tracks, series, mask, [from, to], width) {
    this.app = app;
    this.width = width;
    const threads = tracks.filter((track) => track.kind === "thread");
    const mostEvents = threads.reduce((most, { items }) => Math.max(most, items.length), 0);
    const hasLength = eventsHaveLength(app.profile);
    // Counted events need a few to a column, or the graph is only a comb.
    const wanted = hasLength ? Infinity : Math.max(100, mostEvents / 4);
    const columns = Math.max(1, Math.floor(Math.min(width / COLUMN_PIXELS, wanted)));
    this.grid = { series, mask, from, to, columns };
    /** The value of a full column: all of its time, or the most that any has. */
    this.full = hasLength
      ? (to - from) / columns
      : threads.reduce((most, track) => Math.max(most, this.#peak(track)), 0);
  }

  /** @param {number} time */
  x(time) {
    return ((time - this.grid.from) / (this.grid.to - this.grid.from)) * this.width;
  }

  /** @param {number} x */
  time(x) {
    return (
      this.grid.from + (Math.max(0, Math.min(this.width, x)) / this.width) * (this.grid.to - this.grid.from)
    );
  }

  /** @param {number} index */
  colorOfSeries(index) {
    const { series } = this.grid;
    return series.areStates ? this.app.palette.state(series.names[index]) : this.app.palette.category(index);
  }

  /** Round moments, far enough apart for their texts. */
  ticks() {
    const { from, to } = this.grid;
    const least = ((to - from) * 90) / this.width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const first = Math.ceil(from / step);
    const times = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
    return times.map((time) => ({ x: Math.round(this.x(time)), text: formatMoment(time, step) }));
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Track} track
   * @param {number} top
   * @param {number} height
   */
  paint(context, track, top, height) {
    if (track.kind === "thread") this.#paintThread(context, track, top + height, height);
    else if (track.kind === "curve") this.#paintCurve(context, track, top + height, height);
    else if (track.kind === "spans") this.#paintSpans(context, track, top, height);
    else this.#paintMarkers(context, top + height / 2);
  }

  /**
   * @param {Track} track
   * @param {number} x
   * @returns {Child[]}
   */
  describe(track, x) {
    const { profile } = this.app;
    const moment = formatMoment(this.time(x), this.time(1) - this.time(0));
    const row = (/** @type {Child[]} */ ...children) => make("div", "line", ...children);
    const heading = make("div", "title", track.title, make("span", "muted", ` at ${moment}`));
    if (track.kind === "curve") {
      const point = track.items.findLast((item) => profile.points.time[item] <= this.time(x));
      return [
        heading,
        row(point === undefined ? "No value yet" : formatValue(profile.points.value[point], track.unit)),
      ];
    }
    if (track.kind === "spans") {
      const { name, duration } = profile.spans;
      const spans = this.spansAt(track, x).slice(0, MOST_MARKERS_TOLD);
      const rows = spans.map((span) =>
        row(make("span", "name", name[span]), make("span", "muted", formatTime(duration[span]))),
      );
      const repeats = spans.length ? repeatsInside(profile, spans[0]).slice(0, MOST_MARKERS_TOLD) : [];
      return [heading, ...rows, ...repeats.map((text) => row(make("span", "name muted", text)))];
    }
    if (track.kind === "markers") return [heading, ...this.#markersNear(x).map((text) => row(text))];
    const values = this.#column(
      track,
      Math.min(this.grid.columns - 1, Math.floor((x / this.width) * this.grid.columns)),
    );
    const rows = Array.from(values, (value, index) => {
      const share = make(
        "span",
        "muted",
        formatShare(value, Math.max(sum(values), eventsHaveLength(profile) ? this.full : 0)),
      );
      return (
        value > 0 &&
        row(swatch(this.colorOfSeries(index)), make("span", "name", this.grid.series.names[index]), share)
      );
    });
    return [heading, ...rows];
  }

  /**
   * The spans at a pixel, the longest first.
   * @param {SpanTrack} track
   * @param {number} x
   */
  spansAt({ items }, x) {
    const { time, duration } = this.app.profile.spans;
    return items
      .filter((span) => this.x(time[span]) <= x + 1 && this.x(time[span] + duration[span]) >= x - 1)
      .sort((a, b) => duration[b] - duration[a]);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {SpanTrack} track
   * @param {number} top
   * @param {number} height
   */
  #paintSpans(context, { items }, top, height) {
    const { palette, profile } = this.app;
    const { time, duration, depth, name } = profile.spans;
    /** @type {Map<string, string>} */
    const colors = new Map();
    for (const span of items) {
      const left = Math.max(0, this.x(time[span]));
      const width = Math.min(this.width, this.x(time[span] + duration[span])) - left;
      if (width < 0) continue;
      const lane = Math.max(1, Math.min(depth[span], SPAN_LANES.length - 1));
      const [upper, lower] = [SPAN_LANES[lane - 1], SPAN_LANES[lane]].map((share) => top + share * height);
      const color = colors.get(name[span]) ?? palette.state(name[span]);
      colors.set(name[span], color);
      context.fillStyle = color;
      context.fillRect(left, upper, Math.max(0.5, width - 1), lower - upper - 0.5);
      if (lane > 1 || width < 24 || context.measureText(name[span]).width > width - 8) continue;
      context.fillStyle = palette.text;
      context.fillText(name[span], left + 4, (upper + lower) / 2);
    }
  }

  /** @param {number} x */
  #markersNear(x) {
    const { profile } = this.app;
    const { time, thread, name } = profile.markers;
    const near = [...time.keys()].filter((marker) => Math.abs(this.x(time[marker]) - x) < 6);
    const texts = near.slice(0, MOST_MARKERS_TOLD).map((marker) => {
      const where = thread[marker] ? `, in ${threadName(profile, thread[marker])}` : "";
      return `${name[marker]}, at ${formatMoment(time[marker], 1e5)}${where}`;
    });
    return near.length > texts.length ? [...texts, `and ${near.length - texts.length} more`] : texts;
  }

  /**
   * @param {ThreadTrack} track
   * @param {number} column
   */
  #column(track, column) {
    const cells = this.#cells.get(track) ?? this.#cut(track);
    this.#cells.set(track, cells);
    const stride = this.grid.series.names.length;
    return cells.subarray(column * stride, (column + 1) * stride);
  }

  /** @param {ThreadTrack} track */
  #cut(track) {
    const { profile } = this.app;
    const { series, from, to, columns } = this.grid;
    const cells = cutIntoColumns(profile, track, this.grid);
    const [first, last] = [track.items[0], track.items[track.items.length - 1]].map(
      (event) => profile.events.time[event],
    );
    const eventsInColumn = (track.items.length * (to - from)) / columns / (last - first + 1);
    const radius = Math.min(WIDEST_BLEND, Math.floor(EVENTS_BLENDED / eventsInColumn));
    return series.areStates ? cells : blend(cells, series.names.length, radius);
  }

  /** @param {ThreadTrack} track */
  #peak(track) {
    let peak = 0;
    for (let column = 0; column < this.grid.columns; column++)
      peak = Math.max(peak, sum(this.#column(track, column)));
    return peak;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {ThreadTrack} track
   * @param {number} bottom
   * @param {number} height
   */
  #paintThread(context, track, bottom, height) {
    const { columns, series } = this.grid;
    const paths = series.names.map(() => new Path2D());
    const edge = (/** @type {number} */ column) =>
      Math.round((column * this.width * devicePixelRatio) / columns) / devicePixelRatio;
    for (let column = 0; column < columns; column++) {
      const values = this.#column(track, column);
      const scale = height / Math.max(this.full, sum(values));
      let y = bottom;
      values.forEach((value, index) => {
        if (value > 0)
          paths[index].rect(
            edge(column),
            (y -= value * scale),
            edge(column + 1) - edge(column),
            value * scale,
          );
      });
    }
    paths.forEach((path, index) => {
      context.fillStyle = this.colorOfSeries(index);
      context.fill(path);
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {CurveTrack} track
   * @param {number} bottom
   * @param {number} height
   */
  #paintCurve(context, { items, peak }, bottom, height) {
    const { time, value } = this.app.profile.points;
    const xOf = (/** @type {number} */ point) =>
      Math.round(Math.max(-2, Math.min(this.width + 2, this.x(time[point]))));
    const yOf = (/** @type {number} */ level) => bottom - (Math.max(0, level) / (peak || 1)) * (height - 1);
    const path = new Path2D();
    // A level holds until the next point. Of the points in one pixel, the highest and the last show.
    for (let i = 0, highest = 0; i < items.length; i++) {
      const x = xOf(items[i]);
      const nextX = i + 1 < items.length ? xOf(items[i + 1]) : x + 1;
      highest = Math.max(highest, value[items[i]]);
      if (nextX === x) continue;
      path.lineTo(x, yOf(highest));
      path.lineTo(x, yOf(value[items[i]]));
      path.lineTo(nextX, yOf(value[items[i]]));
      highest = 0;
    }
    context.strokeStyle = context.fillStyle = this.app.palette.accent;
    context.stroke(path);
    path.lineTo(xOf(items[items.length - 1]) + 1, bottom);
    path.lineTo(xOf(items[0]), bottom);
    context.globalAlpha *= 0.18;
    context.fill(path);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} middle
   */
  #paintMarkers(context, middle) {
    const { palette, profile } = this.app;
    const { time, name } = profile.markers;
    let lastX = -Infinity;
    time.forEach((moment, marker) => {
      const x = this.x(moment);
      if (x < 0 || x > this.width || x - lastX < 3) return;
      lastX = x;
      context.fillStyle = palette.accent;
      context.fill(new Path2D(`M${x} ${middle - 5}l4.5 5l-4.5 5l-4.5 -5z`));
      const room =
        Math.min(this.width, marker + 1 < time.length ? this.x(time[marker + 1]) : Infinity) - x - 14;
      context.fillStyle = palette.text;
      if (room > 10 && context.measureText(name[marker]).width < room)
        context.fillText(name[marker], x + 8, middle);
    });
  }
}
