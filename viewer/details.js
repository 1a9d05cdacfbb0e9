// The side panel: the selected function with its callers and callees, or else the whole selection.
import { callingLines, placeOfFrame } from "./calling_lines.js";
import { callsOut } from "./calls_out.js";
import { button, make, refill, swatch } from "./dom.js";
import { figuresGrid, figuresOfFunctions, markChange, locationOf } from "./figures.js";
import { baseName, foldTemplates, formatCount, formatShare } from "./format.js";
import { memo } from "./memo.js";
import { placeOf } from "./profile.js";
import { addTo, breakDown } from "./totals.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Measure } from "./measure.js" */
/**
 * @typedef {object} Kind How the keys of a list are shown, and what a click on one does.
 * @property {(key: number) => string} name
 * @property {(key: number) => void} choose
 * @property {(key: number) => string} [title] The whole of the name.
 * @property {(key: number) => string} [color]
 * @property {(key: number) => string} [remark]
 * @property {"self" | "total"} [part] What the values are, where the keys are functions.
 */
/** @typedef {(measure: Measure) => Map<number, number>} Reader */

const FIRST_ROWS = 8;
const LONGEST_NAME = 36;
const MORE_ROWS = 50;
const MOST_LABEL_KEYS = 8;

/**
 * @template Result
 * @param {(measure: Measure) => Result} compute
 * @returns {(measure: Measure) => Result}
 */
function oncePerMeasure(compute) {
  const results = new Map();
  return (measure) => results.get(measure) ?? results.set(measure, compute(measure)).get(measure);
}

export class Details {
  element = make("aside", { id: "details", "aria-label": "Details" });
  /** How many rows each list shows, where the reader asked for more.
   * @type {Map<string, number>}
   */
  #lengths = new Map();
  #drawn = memo((/** @type {unknown[]} */ ..._inputs) => this.#draw());

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    /** @type {Kind} */
    this.functions = {
      name: (id) => app.profile.functions.name[id],
      color: (id) => app.colorOfFunction(id),
      choose: (selected) => app.store.go({ selected }),
    };
  }

  update() {
    const { model, state, palette } = this.app;
    this.#drawn(model.value, state.selected, palette);
  }

  #draw() {
    const { selected } = this.app.state;
    refill(this.element, ...(selected < 0 ? this.#overview() : this.#function(selected)));
  }

  #overview() {
    const { model } = this.app;
    const { total } = model.value;
    const before = model.before?.total;
    /** @type {Reader} */
    const selves = ({ functions }) => {
      const sums = new Map();
      functions.self.forEach((value, id) => addTo(sums, id, value));
      return sums;
    };
    const headline = make(
      "header",
      {},
      make(
        "div",
        "headline",
        make("strong", {}, model.format(total)),
        make("span", "muted", model.metric.name),
      ),
      before !== undefined &&
        make("p", {}, markChange(model, { before, after: total }, true), ` from ${model.format(before)}`),
    );
    const title = model.before ? "Largest changes in self" : "Most self";
    return [
      headline,
      this.#list(title, { ...this.functions, part: "self" }, selves, total),
      ...this.#breakdowns(() => true, total),
    ];
  }

  /** @param {number} id */
  #function(id) {
    const { app } = this;
    const { modelOfSelected: model, profile, store } = app;
    const figures = figuresOfFunctions(model)(id);
    const neighbours = oncePerMeasure((measure) => measure.neighbours(id));
    const calls = model.calls?.neighbours(id);
    /** @param {"callers" | "callees"} side */
    const list = (side) => {
      const remark = (/** @type {number} */ other) =>
        calls ? `${formatCount(calls[side].get(other) ?? 0)}×` : "";
      const title = side === "callers" ? "Callers" : "Callees";
      const whole = model.value.countsCalls ? model.value.total : figures.total;
      return this.#list(
        title,
        { ...this.functions, remark, part: "total" },
        (measure) => neighbours(measure)[side],
        whole,
      );
    };
    const { beneathSelected, shape } = model;
    const close = button({ class: "icon", "aria-label": "Deselect" }, () => store.go({ selected: -1 }), "×");
    const header = make(
      "header",
      {},
      make("div", "heading", make("h2", {}, profile.functions.name[id]), close),
      make("p", { class: "muted", title: placeOf(profile, id) }, locationOf(app, id)),
      figuresGrid(model, figures),
      model !== app.model &&
        make(
          "p",
          "caveat hidden-frames",
          "Its frames are hidden, so the views charge this to its callers. ",
          button("more", () => store.go(app.choicesThatReveal), "Show them"),
        ),
      this.#actions(),
    );
    const isBeneath = (/** @type {number} */ stack) => beneathSelected[shape.nodeOfStack[stack]];
    const hasBreakdowns = !profile.hasEdgesOnly && !model.value.countsCalls;
    return [
      header,
      hasBreakdowns && profile.hasInterpreted && !profile.isComparison && this.#callingLines(figures.total),
      hasBreakdowns && model.state.frames === "own" && !profile.isComparison && this.#callsOut(figures.total),
      list("callers"),
      list("callees"),
      ...(hasBreakdowns ? this.#breakdowns(isBeneath, figures.total) : []),
    ];
  }

  /** @param {number} whole */
  #callingLines(whole) {
    const { modelOfSelected, profile, store } = this.app;
    const functionOf = (/** @type {number} */ frame) => profile.frames.function[frame];
    /** @type {Kind} */
    const lines = {
      name: (frame) =>
        `${baseName(placeOfFrame(profile, frame))} ${profile.functions.name[functionOf(frame)]}`,
      title: (frame) => `${placeOfFrame(profile, frame)} in ${profile.functions.name[functionOf(frame)]}`,
      choose: (frame) => store.go({ selected: functionOf(frame), frame, tab: "source", code: "source" }),
    };
    return this.#list(
      `${this.app.profile.language.name} lines that lead to it`,
      lines,
      () => callingLines(modelOfSelected),
      whole,
    );
  }

  /** @param {number} whole */
  #callsOut(whole) {
    const { modelOfSelected, profile, store } = this.app;
    const { sums, callerOf, calleeOf } = callsOut(modelOfSelected);
    const name = (/** @type {number} */ stack) => {
      const frame = callerOf(stack);
      const place = profile.frames.line[frame] ? `${baseName(placeOfFrame(profile, frame))}, ` : "";
      return `${place}in ${profile.functions.name[calleeOf(stack)]}`;
    };
    /** @type {Kind} */
    const calls = {
      name,
      choose: (stack) => store.go({ frame: callerOf(stack), tab: "source", code: "source" }),
    };
    return this.#list("Calls out of own code", calls, () => sums, whole);
  }

  #actions() {
    const { app } = this;
    /** @type {(filter: "focus" | "ignore" | "hide", text: string, title: string) => Child} */
    const action = (filter, text, title) =>
      !app.profile.hasEdgesOnly && button({ class: "small", title }, () => app.filterSelected(filter), text);
    return make(
      "div",
      "actions",
      !app.profile.isComparison && button("small", () => app.store.go({ tab: "source" }), "Source"),
      action("focus", "Focus", "Keep only the stacks through this function (f)"),
      action("ignore", "Ignore", "Drop the stacks through this function (x)"),
      action("hide", "Hide", "Charge this function to its callers (h)"),
    );
  }

  /**
   * @param {(stack: number) => number | boolean} counts
   * @param {number} whole
   */
  #breakdowns(counts, whole) {
    const { app } = this;
    const { categories, labels } = app.profile;
    const parts = oncePerMeasure(({ weights }) => breakDown(app.profile, weights, counts));
    /** @type {Kind} */
    const ofCategories = {
      name: (category) => categories[category],
      color: (category) => app.palette.category(category),
      choose: (category) => app.profile.hasEdgesOnly || app.store.go({ category }),
    };
    /** @type {Kind} */
    const ofLabels = { name: (pair) => labels.pairs[pair].value, choose: (pair) => app.chooseLabel(pair) };
    const keys = [...new Set(labels.pairs.map(({ key }) => key))].slice(0, MOST_LABEL_KEYS);
    const byLabel = keys.map((key) => {
      /** @type {Reader} */
      const read = (measure) =>
        new Map([...parts(measure).byLabel].filter(([pair]) => labels.pairs[pair].key === key));
      const color = (/** @type {number} */ pair) => app.palette.state(labels.pairs[pair].value);
      return this.#list(`By ${key}`, key === "state" ? { ...ofLabels, color } : ofLabels, read, whole);
    });
    return [
      ...byLabel,
      this.#list("By category", ofCategories, (measure) => parts(measure).byCategory, whole),
    ];
  }

  /**
   * @param {string} title
   * @param {Kind} kind
   * @param {Reader} read
   * @param {number} whole
   */
  #list(title, kind, read, whole) {
    const model = this.app.modelOfSelected;
    const values = read(model.value);
    const before = model.before && read(model.before);
    const keys = before ? new Set([...values.keys(), ...before.keys()]) : values.keys();
    const entries = Array.from(keys, (key) => {
      const [old, value] = [before?.get(key) ?? 0, values.get(key) ?? 0];
      return { key, old, value, size: Math.abs(value - old) };
    }).sort((a, b) => b.size - a.size);
    if (!entries.length) return null;
    const length = this.#lengths.get(title) ?? FIRST_ROWS;
    const rows = entries.slice(0, length).map(({ key, old, value, size }) => {
      const share = Math.min(100, (100 * size) / Math.abs((before ? entries[0].size : whole) || 1));
      const figures = before
        ? [markChange(model, { before: old, after: value, id: kind.part && key, part: kind.part })]
        : [
            make("span", "muted", kind.remark?.(key) || model.format(value)),
            make("span", "percent", formatShare(value, whole)),
          ];
      const attributes = {
        class: "entry",
        title: `${(kind.title ?? kind.name)(key)}: ${model.format(value)}`,
        style: `--share:${share}%`,
      };
      const name = make("span", "name", foldTemplates(kind.name(key), LONGEST_NAME));
      return button(
        attributes,
        () => kind.choose(key),
        kind.color && swatch(kind.color(key)),
        name,
        ...figures,
      );
    });
    const showMore = () => {
      this.#lengths.set(title, length + MORE_ROWS);
      this.#draw();
    };
    const more =
      entries.length > length && button("more", showMore, `${formatCount(entries.length - length)} more`);
    return make("section", { "aria-label": title }, make("h3", {}, title), ...rows, more);
  }
}
