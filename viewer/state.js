// All that the reader has chosen, and its copy in the URL's fragment.

/** @import { Profile } from "./profile.js" */
/** @typedef {ReturnType<typeof defaults>} State */

/** The fields that take one of a few words; the first is the default. */
const CHOICES = {
  tab: ["flame", "functions", "tree", "source", "info", "spans"],
  frames: ["mixed", "native", "all", "own"],
  code: ["source", "assembly"],
  widths: ["both", "after", "before"],
  theme: ["system", "light", "dark"],
};

const FILTERS = ["thread", "process", "category", "labels", "focus", "ignore", "hide", "range"];

/** Browsers limit how often the URL may change. */
const URL_DELAY_MS = 150;

/** Every field is replaced when it changes, never changed in place. */
function defaults() {
  const list = () => /** @type {number[]} */ ([]);
  return {
    tab: CHOICES.tab[0],
    frames: CHOICES.frames[0],
    code: CHOICES.code[0],
    widths: CHOICES.widths[0],
    theme: CHOICES.theme[0],
    metric: "",
    search: "",
    sort: "",
    inverted: false,
    allocators: false,
    /** Each of these is an index, or -1 for none. */
    thread: -1,
    process: -1,
    category: -1,
    span: -1,
    selected: -1,
    /** The frame of the selected function whose line the source view opens at. */
    frame: -1,
    /** Pairs of key and value, which a sample must all have. */
    labels: list(),
    /** Functions. */
    focus: list(),
    ignore: list(),
    hide: list(),
    zoom: list(),
    /** Empty, or two times in nanoseconds: what is selected, and what the timeline spans. */
    range: list(),
    window: list(),
  };
}

/**
 * A URL may be mistyped, or made for another profile.
 * @param {Profile} profile
 * @param {string} name
 * @param {unknown} value
 */
function isValid(profile, name, value) {
  if (name === "frames" && value === profile.language.keyword) return true;
  if (Object.hasOwn(CHOICES, name))
    return CHOICES[/** @type {keyof CHOICES} */ (name)].includes(String(value));
  // Without stacks, no filter could tell which part of a call it keeps.
  if (profile.hasEdgesOnly && FILTERS.includes(name)) return false;
  if (name === "metric") return profile.metrics.some((metric) => metric.name === value);
  if (typeof value === "string" || typeof value === "boolean") return true;
  const numbers = /** @type {number[]} */ ([value].flat());
  if (!numbers.every(Number.isSafeInteger)) return false;
  if (name === "range" || name === "window") return numbers.length === 2 && numbers[0] < numbers[1];
  /** @type {Record<string, ArrayLike<unknown>>} */
  const tables = {
    thread: profile.threads,
    process: profile.processes,
    category: profile.categories,
    span: profile.spans.name,
    labels: profile.labels.pairs,
    frame: profile.frames.function,
  };
  return numbers.every((id) => id >= 0 && id < (tables[name] ?? profile.functions.name).length);
}

/**
 * @param {Profile} profile
 * @param {State} base
 * @param {URLSearchParams} parameters
 * @returns {State}
 */
function parse(profile, base, parameters) {
  const fields = Object.entries(defaults()).flatMap(([name, blank]) => {
    const text = parameters.get(name);
    if (text === null) return [];
    if (text === String(blank)) return [[name, blank]];
    /** @type {unknown} */
    let value = text;
    if (Array.isArray(blank)) value = text.split(",").map(Number);
    if (typeof blank === "number") value = Number(text);
    if (typeof blank === "boolean") value = text === "true";
    return isValid(profile, name, value) ? [[name, value]] : [];
  });
  return { ...base, ...Object.fromEntries(fields) };
}

export class Store {
  #timer = 0;
  #frame = 0;
  /** The names of the fields that the last step of the history changed. */
  #lastStep = "";

  /**
   * @param {Profile} profile
   * @param {Record<string, string>} start
   * @param {() => void} render Called once a frame at most, after a change.
   */
  constructor(profile, start, render) {
    this.render = render;
    this.start = parse(profile, defaults(), new URLSearchParams(start));
    const read = () => parse(profile, this.start, new URLSearchParams(location.hash.slice(1)));
    this.state = read();
    // Not hashchange, which comes later: a delayed save could overwrite the address before it.
    addEventListener("popstate", () => {
      clearTimeout(this.#timer);
      this.#lastStep = "";
      this.#apply(read());
    });
  }

  /** A step that the browser's Back undoes.
   * @param {Partial<State>} changes
   */
  go(changes) {
    const previous = this.#save();
    this.#apply(changes);
    if (this.#fragment() === previous) return;
    history.pushState(null, "", this.#fragment());
    this.#lastStep = Object.keys(changes).join();
  }

  /** Like go(), but a run of changes to the same fields, as from typing or dragging, is one step.
   * @param {Partial<State>} changes
   */
  adjust(changes) {
    if (Object.keys(changes).join() !== this.#lastStep) {
      this.go(changes);
      return;
    }
    this.#apply(changes);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#save(), URL_DELAY_MS);
  }

  /** @param {Partial<State>} changes */
  #apply(changes) {
    const fields = Object.entries("selected" in changes ? { frame: -1, ...changes } : changes).filter(
      ([name, value]) => String(value) !== String(this.state[/** @type {keyof State} */ (name)]),
    );
    this.state = { ...this.state, ...Object.fromEntries(fields) };
    this.refresh();
  }

  refresh() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(this.render);
  }

  #fragment() {
    const fields = Object.entries(this.state)
      .filter(([name, value]) => String(value) !== String(this.start[/** @type {keyof State} */ (name)]))
      .map(([name, value]) => `${name}=${encodeURIComponent(String(value)).replaceAll("%2C", ",")}`);
    return `#${fields.join("&")}`;
  }

  #save() {
    const fragment = this.#fragment();
    if (fragment !== (location.hash || "#")) history.replaceState(null, "", fragment);
    return fragment;
  }
}
