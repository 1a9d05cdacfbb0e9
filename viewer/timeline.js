// The timeline: a track for each thread, its spans, each curve and the markers, and the range that filters the rest.
import { bindKeys, button, fill, make, prepareCanvas, refill, swatch } from "./dom.js";
import { formatTime, formatValue } from "./format.js";
import { memo } from "./memo.js";
import { choicesOfSpan } from "./spans.js";
import { Plot } from "./timeline_paint.js";
import { extentOf, listTracks, readSeries } from "./tracks.js";

/** @import { App } from "./app.js" */
/** @import { Track } from "./tracks.js" */

/** As in views.css. */
const TITLES_WIDTH = 168;
const RIGHT_MARGIN = 8;
const GRIP_PIXELS = 5;
const KEY_STEPS = 50;

export class Timeline {
  #canvas = make("canvas");
  #titles = make("div", "titles");
  #sheet = make("div", "sheet", this.#titles, this.#canvas);
  #ruler = make("div", "ruler");
  #corner = make("div", "corner");
  #legend = make("div", "states");
  #length = make("span");
  #selection = make("div", "selection", this.#length);
  #plot = memo(
    (/** @type {Uint8Array} */ mask, /** @type {number[]} */ span, /** @type {number} */ width) =>
      new Plot(this.app, this.tracks, this.series, mask, span, width),
  );
  #drawn = memo((/** @type {unknown[]} */ ..._inputs) => this.#draw());

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.tracks = listTracks(app.profile);
    this.series = readSeries(app.profile);
    this.extent = extentOf(app.profile);
    this.trackHeight = this.tracks.length > 3 ? 24 : 40 - 4 * this.tracks.length;
    const label = "Timeline. Left and right move the range, with Shift its end. Up and down choose a thread.";
    this.scroller = make(
      "div",
      { class: "tracks", tabindex: 0, role: "application", "aria-label": label },
      this.#sheet,
    );
    const overlay = make("div", "overlay", this.#selection);
    const attributes = { id: "timeline", "aria-label": "Timeline", hidden: !this.tracks.length || undefined };
    this.element = make(
      "section",
      attributes,
      make("div", "chart", this.#corner, this.#ruler, this.scroller, overlay),
      this.#legend,
    );
    this.#sheet.style.height = `${this.tracks.length * this.trackHeight}px`;
    this.scroller.addEventListener("scroll", () => this.update());
    new ResizeObserver(() => app.store.refresh()).observe(this.scroller);
    this.#listen();
  }

  update() {
    if (!this.tracks.length) return;
    const { state, palette, store } = this.app;
    const { plot, scroller } = this;
    this.#drawn(plot, palette, scroller.scrollTop, scroller.clientHeight, state.thread, state.process);
    const [left, right] = state.range.map((time) => Math.max(-2, Math.min(plot.width + 2, plot.x(time))));
    this.#selection.hidden = !state.range.length;
    this.#selection.style.cssText = `left:${left}px;width:${right - left}px`;
    this.#length.textContent = state.range.length ? formatTime(state.range[1] - state.range[0]) : "";
    const canZoom = state.range.length > 0 && String(state.range) !== String(state.window);
    refill(
      this.#corner,
      canZoom && button("small", () => store.go({ window: state.range }), "Zoom in"),
      state.window.length > 0 && button("small", () => store.go({ window: [] }), "Zoom out"),
      !canZoom && !state.window.length && make("span", "muted", "Drag to select a range"),
    );
  }

  get plot() {
    const { model, state } = this.app;
    const width = Math.max(1, this.scroller.clientWidth - TITLES_WIDTH - RIGHT_MARGIN);
    return this.#plot(model.contentMask, state.window.length ? state.window : this.extent, width);
  }

  #listen() {
    const { tooltip, store } = this.app;
    for (const surface of /** @type {HTMLElement[]} */ ([this.#canvas, this.#ruler])) {
      surface.addEventListener("pointerdown", (event) => this.#drag(surface, event));
    }
    this.#canvas.addEventListener("pointermove", (event) => {
      const track = this.#trackAt(event);
      this.#canvas.style.cursor = this.#gripAt(event.offsetX) < 0 ? "" : "ew-resize";
      if (track && !event.buttons) tooltip.show(event, ...this.plot.describe(track, event.offsetX));
      else tooltip.hide();
    });
    this.#canvas.addEventListener("pointerleave", () => tooltip.hide());
    bindKeys(this.scroller, {
      ArrowLeft: (key) => this.#nudge(-1, key),
      ArrowRight: (key) => this.#nudge(1, key),
      ArrowUp: () => this.#stepThread(-1),
      ArrowDown: () => this.#stepThread(1),
      Enter: () => store.go({ window: store.state.range }),
      Backspace: () => store.go({ window: [] }),
    });
  }

  /** @param {PointerEvent} event On the canvas. */
  #trackAt({ offsetY }) {
    return this.tracks[Math.floor((offsetY + this.scroller.scrollTop) / this.trackHeight)];
  }

  /** Which end of the range lies at `x`, or -1.
   * @param {number} x
   */
  #gripAt(x) {
    return this.app.state.range.findIndex((time) => Math.abs(this.plot.x(time) - x) <= GRIP_PIXELS);
  }

  /**
   * @param {HTMLElement} surface
   * @param {PointerEvent} press
   */
  #drag(surface, press) {
    if (press.button !== 0) return;
    const { store } = this.app;
    const xOf = (/** @type {PointerEvent} */ event) =>
      event.clientX - this.#canvas.getBoundingClientRect().left;
    const grip = this.#gripAt(xOf(press));
    const anchor = grip < 0 ? Math.round(this.plot.time(xOf(press))) : store.state.range[1 - grip];
    const track = surface === this.#canvas && this.#trackAt(press);
    const [span] = track && track.kind === "spans" ? this.plot.spansAt(track, xOf(press)) : [];
    const listening = new AbortController();
    let hasMoved = false;
    const move = (/** @type {PointerEvent} */ event) => {
      const time = Math.round(this.plot.time(xOf(event)));
      if ((!hasMoved && Math.abs(xOf(event) - xOf(press)) < 3) || time === anchor) return;
      store[hasMoved ? "adjust" : "go"]({ range: [Math.min(anchor, time), Math.max(anchor, time)] });
      hasMoved = true;
    };
    const release = () => {
      listening.abort();
      if (!hasMoved && grip < 0) store.go(span ? choicesOfSpan(this.app, span) : { range: [], span: -1 });
    };
    surface.setPointerCapture(press.pointerId);
    surface.addEventListener("pointermove", move, { signal: listening.signal });
    surface.addEventListener("lostpointercapture", release, { signal: listening.signal });
  }

  /**
   * @param {number} direction
   * @param {KeyboardEvent} key
   */
  #nudge(direction, { shiftKey: movesEndOnly, repeat }) {
    const { from, to } = this.plot.grid;
    const step = (to - from) / KEY_STEPS;
    let [start, end] = this.app.state.range;
    if (start === undefined) [start, end] = [from, from + 5 * step];
    else if (movesEndOnly) end = Math.min(to, Math.max(start + step, end + direction * step));
    else {
      const shift = Math.max(from - start, Math.min(to - end, direction * step));
      [start, end] = [start + shift, end + shift];
    }
    this.app.store[repeat ? "adjust" : "go"]({ range: [Math.round(start), Math.round(end)] });
  }

  /** @param {number} direction */
  #stepThread(direction) {
    const threads = this.tracks.filter((track) => track.kind === "thread");
    const index = threads.findIndex(({ thread }) => thread === this.app.state.thread) + direction;
    const track = threads[Math.min(index, threads.length - 1)];
    this.app.store.go({ thread: track?.thread ?? -1, process: -1 });
    this.scroller.scrollTop = (this.tracks.indexOf(track) - 1) * this.trackHeight;
  }

  /** @param {Track} track */
  #title(track) {
    const { store, state } = this.app;
    const name = make("span", "name", track.title);
    const attributes = { class: "title", title: track.title, style: `height:${this.trackHeight}px` };
    if (track.kind === "curve")
      return make("div", attributes, name, make("span", "muted", formatValue(track.peak, track.unit)));
    if (track.kind !== "thread") return make("div", attributes, name);
    const isChosen = state.thread === track.thread;
    const choose = () => store.go({ thread: isChosen ? -1 : track.thread, process: -1 });
    return button({ ...attributes, tabindex: -1, "aria-pressed": isChosen }, choose, name);
  }

  /** @param {Track} track */
  #isFilteredOut(track) {
    const { thread, process } = this.app.state;
    if (track.kind !== "thread" && track.kind !== "spans") return false;
    return thread >= 0
      ? track.thread !== thread
      : process >= 0 && this.app.profile.threads[track.thread].process !== process;
  }

  #draw() {
    const { plot, trackHeight } = this;
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.floor(scrollTop / trackHeight);
    const tracks = this.tracks.slice(first, Math.ceil((scrollTop + clientHeight) / trackHeight));
    const context = prepareCanvas(this.#canvas, plot.width, clientHeight);
    const ticks = plot.ticks();
    context.fillStyle = this.app.palette.line;
    for (const { x } of ticks) context.fillRect(x, 0, 1, clientHeight);
    tracks.forEach((track, offset) => {
      context.globalAlpha = this.#isFilteredOut(track) ? 0.25 : 1;
      plot.paint(context, track, (first + offset) * trackHeight - scrollTop + 2, trackHeight - 4);
    });
    context.globalAlpha = 1;
    this.#titles.style.top = `${first * trackHeight}px`;
    fill(this.#titles, ...tracks.map((track) => this.#title(track)));
    this.element.style.setProperty("--plot-width", `${plot.width}px`);
    const roomy = ticks.filter(({ x }) => x < plot.width - 48);
    fill(this.#ruler, ...roomy.map(({ x, text }) => make("span", { style: `left:${x}px` }, text)));
    const states = this.series.areStates ? this.series.names.slice(0, -1) : [];
    fill(
      this.#legend,
      ...states.map((name, index) => make("span", {}, swatch(plot.colorOfSeries(index)), name)),
    );
  }
}
