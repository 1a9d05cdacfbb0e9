// What every part of the page is given.
import { Palette } from "./colors.js";
import { memo } from "./memo.js";
import { Model } from "./model.js";
import { FUNCTION_FLAG } from "./profile.js";
import { Store } from "./state.js";
import { Tooltip } from "./tooltip.js";

/** @import { Profile } from "./profile.js" */
/** @typedef {{element: HTMLElement, update: () => void, focus?: () => void, leave?: () => void}} Part */

const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

export class App {
  /** The state, changed so that the selected function's frames show. */
  #revealing;
  #revealed;
  #hideOthers = memo((/** @type {number[]} */ hide, /** @type {number} */ id) =>
    hide.filter((other) => other !== id),
  );

  /**
   * @param {Profile} profile
   * @param {Record<string, string>} start
   * @param {() => void} render
   */
  constructor(profile, start, render) {
    this.profile = profile;
    this.store = new Store(profile, start, render);
    this.model = new Model(profile, this.store);
    this.#revealing = { state: this.state };
    this.#revealed = new Model(profile, this.#revealing);
    this.tooltip = new Tooltip();
    this.palette = this.#makePalette();
    PREFERS_DARK.addEventListener("change", () => this.store.refresh());
  }

  get state() {
    return this.store.state;
  }

  /** The choices under which the selected function's frames show. */
  get choicesThatReveal() {
    const { selected, hide, allocators } = this.state;
    const flags = this.profile.functions.flags[selected];
    return {
      frames: flags & FUNCTION_FLAG.plumbing ? "all" : "mixed",
      allocators: allocators || Boolean(flags & FUNCTION_FLAG.allocator),
      hide: this.#hideOthers(hide, selected),
    };
  }

  /** The model to ask about the selected function: one that shows it, if its frames are hidden. */
  get modelOfSelected() {
    const { selected } = this.state;
    if (selected < 0 || this.model.shows(selected)) return this.model;
    this.#revealing.state = { ...this.state, ...this.choicesThatReveal };
    return this.#revealed.shows(selected) ? this.#revealed : this.model;
  }

  get isDark() {
    return this.state.theme === "system" ? PREFERS_DARK.matches : this.state.theme === "dark";
  }

  applyTheme() {
    if (this.isDark !== (document.documentElement.dataset.theme === "dark"))
      this.palette = this.#makePalette();
  }

  #makePalette() {
    const name = this.isDark ? "dark" : "light";
    document.documentElement.dataset.theme = name;
    return new Palette(name);
  }

  toggleTheme() {
    this.store.go({ theme: this.isDark ? "light" : "dark" });
  }

  /** @param {number} id */
  colorOfFunction(id) {
    return this.palette.category(this.model.categories.ofFunction[id]);
  }

  /** Filters by a label, in place of any other value of its key.
   * @param {number} pair
   */
  chooseLabel(pair) {
    const { pairs } = this.profile.labels;
    const others = this.state.labels.filter((other) => pairs[other].key !== pairs[pair].key);
    this.store.go({ labels: [...others, pair] });
  }

  /**
   * Applies one of the filters that act on a function to the selected one.
   * @param {"focus" | "ignore" | "hide"} filter
   */
  filterSelected(filter) {
    const { selected } = this.state;
    if (selected < 0 || this.profile.hasEdgesOnly) return;
    if (filter === "focus") this.store.go({ focus: [selected] });
    else this.store.go({ [filter]: [...new Set(this.state[filter]).add(selected)], selected: -1 });
  }
}
