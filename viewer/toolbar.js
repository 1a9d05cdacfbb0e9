// The tabs, the pickers and the search box.
import { bindKeys, button, fill, make, refill, segments } from "./dom.js";
import { formatCount, formatShare } from "./format.js";
import { KIND, ROLE, threadName } from "./profile.js";
import { addTo, breakDown } from "./totals.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Profile } from "./profile.js" */

const MOST_OPTIONS = 500;

/**
 * The views that the profile can fill, with their titles.
 * @param {Profile} profile
 */
export function tabsOf({ hasEdgesOnly, isComparison, runs }) {
  const tabs = {
    flame: "Flame graph",
    functions: "Functions",
    tree: "Call tree",
    source: "Source",
    info: "Info",
    spans: "Spans",
  };
  const lacking = [...(hasEdgesOnly ? ["flame", "tree"] : []), ...(isComparison ? ["source"] : [])];
  if (isComparison || !runs[0].spanRows.length) lacking.push("spans");
  return Object.entries(tabs).filter(([name]) => !lacking.includes(name));
}

/** @param {App} app */
export function currentTab({ profile, state }) {
  const names = tabsOf(profile).map(([name]) => name);
  return names.includes(state.tab) ? state.tab : names[0];
}

/** @type {(value: string | number, text: string) => HTMLOptionElement} */
const option = (value, text) => new Option(text, String(value));

/** @type {(sums: Map<number, number>) => number[]} */
const heaviestFirst = (sums) => [...sums].sort((a, b) => b[1] - a[1]).map(([key]) => key);

/**
 * @param {string} label
 * @param {Child[]} options
 * @param {(value: string) => void} choose
 */
function picker(label, options, choose) {
  const select = make("select", { "aria-label": label, title: label }, ...options);
  select.addEventListener("change", () => choose(select.value));
  select.hidden = select.options.length < 2;
  return select;
}

/**
 * The size of each sample in any metric, so that the lists hold whatever one of them measured.
 * @param {App} app
 */
function presence({ profile, model }) {
  return profile.samples.values[model.metricIndex].map((value) => Math.abs(value) + Number.MIN_VALUE);
}

/** @param {App} app */
function threadOptions(app) {
  const { profile } = app;
  const sums = new Map();
  presence(app).forEach((value, sample) => addTo(sums, profile.samples.thread[sample], value));
  if (sums.size < 2 || profile.hasEdgesOnly) return [];
  /** @type {Map<number, HTMLOptionElement[]>} */
  const byProcess = new Map();
  for (const thread of heaviestFirst(sums)) {
    const { process } = profile.threads[thread];
    const options = byProcess.get(process) ?? [];
    byProcess.set(process, options);
    options.push(option(`t${thread}`, threadName(profile, thread)));
  }
  const groups = [...byProcess].flatMap(([process, options]) => {
    const label = `${profile.processes[process].name} ${profile.processes[process].pid}`;
    const whole = options.length > 1 && option(`p${process}`, `All of ${label}`);
    return byProcess.size > 1 && whole ? [make("optgroup", { label }, whole, ...options)] : options;
  });
  return [option("", "All threads"), ...groups];
}

/** @param {App} app */
function labelOptions(app) {
  const { pairs } = app.profile.labels;
  if (app.profile.hasEdgesOnly) return [];
  /** @type {Map<string, HTMLOptGroupElement>} */
  const groups = new Map();
  for (const pair of heaviestFirst(breakDown(app.profile, presence(app), () => true).byLabel)) {
    const group = groups.get(pairs[pair].key) ?? make("optgroup", { label: pairs[pair].key });
    groups.set(pairs[pair].key, group);
    if (group.children.length < MOST_OPTIONS) group.append(option(pair, pairs[pair].value));
  }
  return [option("", "All labels"), ...groups.values()];
}

export class Toolbar {
  #tabs = make("div", { class: "tabs", role: "tablist" });
  #switches = make("div", "switches");
  #found = make("output", "found");
  search = make("input", {
    type: "search",
    placeholder: "Search  /",
    "aria-label": "Search functions",
    spellcheck: false,
  });

  /**
   * @param {App} app
   * @param {() => void} focusView
   */
  constructor(app, focusView) {
    this.app = app;
    const { profile, store } = app;
    const metrics = profile.metrics.map(({ name }) => option(name, name));
    const frames = Object.entries({
      mixed: `${profile.language.name} and native`,
      [profile.language.keyword]: `${profile.language.name} frames`,
      native: "Native frames",
      all: "All frames",
    });
    const hasChoice = profile.hasInterpreted || store.state.frames === profile.language.keyword;
    const { name, role, kind } = profile.functions;
    const roles = role.filter((_, id) => name[id] !== "[unknown]" && kind[id] !== KIND.pseudo);
    const hasOwn = roles.some((bits) => bits & ROLE.own) && roles.some((bits) => !(bits & ROLE.own));
    const choices = [
      ...(hasChoice ? frames : [["mixed", "All frames"]]),
      ...(hasOwn ? [["own", "Own code"]] : []),
    ];
    const frameOptions = profile.hasEdgesOnly ? [] : choices.map(([value, text]) => option(value, text));
    const idAfter = (/** @type {string} */ value, /** @type {string} */ letter) =>
      value[0] === letter ? Number(value.slice(1)) : -1;
    this.pickers = {
      metric: picker("Metric", metrics, (metric) => store.go({ metric })),
      thread: picker("Thread", threadOptions(app), (value) =>
        store.go({ thread: idAfter(value, "t"), process: idAfter(value, "p") }),
      ),
      label: picker("Label", labelOptions(app), (value) =>
        value ? app.chooseLabel(Number(value)) : store.go({ labels: [] }),
      ),
      frames: picker("Frames", frameOptions, (value) => store.go({ frames: value })),
    };
    this.pickerGroup = make(
      "div",
      "pickers",
      ...Object.values(this.pickers).map((select) => make("label", "picker", select.title, select)),
    );
    this.element = make(
      "div",
      "toolbar",
      this.#tabs,
      this.#switches,
      make("div", "search", this.#found, this.search),
    );
    this.search.addEventListener("input", () => store.adjust({ search: this.search.value }));
    const leave = () => {
      store.go({ search: "" });
      focusView();
    };
    bindKeys(this.search, { Enter: focusView, Escape: leave });
    bindKeys(this.#tabs, { ArrowLeft: () => this.#stepTab(-1), ArrowRight: () => this.#stepTab(1) });
    const tabs = tabsOf(profile).map(([tab, title]) =>
      button({ role: "tab", "data-tab": tab }, () => store.go({ tab }), title),
    );
    fill(this.#tabs, ...tabs);
  }

  update() {
    const { state, model } = this.app;
    for (const tab of this.#tabs.querySelectorAll("button")) {
      const isCurrent = tab.dataset.tab === currentTab(this.app);
      tab.setAttribute("aria-selected", String(isCurrent));
      tab.tabIndex = isCurrent ? 0 : -1;
    }
    const { pickers } = this;
    pickers.metric.value = model.metric.name;
    pickers.thread.value =
      state.thread >= 0 ? `t${state.thread}` : state.process >= 0 ? `p${state.process}` : "";
    pickers.label.value = String(state.labels.at(-1) ?? "");
    pickers.frames.value = state.frames;
    if (this.search.value !== state.search) this.search.value = state.search;
    this.#found.value = this.#describeMatches();
    refill(this.#switches, ...this.#makeSwitches());
  }

  /** @param {number} direction */
  #stepTab(direction) {
    const tabs = [...this.#tabs.querySelectorAll("button")];
    const next = tabs.at((tabs.findIndex((tab) => tab === document.activeElement) + direction) % tabs.length);
    next?.focus();
    next?.click();
  }

  #describeMatches() {
    const { model, profile } = this.app;
    const { matches, value, before } = model;
    if (!matches) return "";
    const count = matches.filter(
      (isMatch, id) => isMatch && (value.functions.total[id] || before?.functions.total[id]),
    ).length;
    if (!count) return "No match";
    const functions = count === 1 ? "1 function" : `${formatCount(count)} functions`;
    return profile.hasEdgesOnly ? functions : `${functions}, ${formatShare(model.matchedValue, value.total)}`;
  }

  #makeSwitches() {
    const { state, store, model, profile } = this.app;
    const tab = currentTab(this.app);
    const directions = { false: "Top down", true: "Inverted" };
    const widths = { before: "Before", both: "Both", after: "After" };
    const invert = (/** @type {string} */ value) => store.go({ inverted: value === "true", zoom: [] });
    const showAllocators = () => store.go({ allocators: !state.allocators });
    return [
      (tab === "flame" || tab === "tree") &&
        segments("Direction", directions, String(state.inverted), invert),
      tab === "flame" &&
        profile.isComparison &&
        segments("Widths", widths, state.widths, (value) => store.go({ widths: value })),
      tab === "source" &&
        segments("Code", { source: "Source", assembly: "Assembly" }, state.code, (code) =>
          store.go({ code }),
        ),
      model.hasAllocators &&
        model.metric.isMemory &&
        button({ class: "small", "aria-pressed": state.allocators }, showAllocators, "Allocator frames"),
    ];
  }
}
