// What every part of the page is given.
import { Palette } from "./colors.js";
import { Model } from "./model.js";
import { Store } from "./state.js";
import { Tooltip } from "./tooltip.js";

/** @import { Profile } from "./profile.js" */
/** @typedef {{element: HTMLElement, update: () => void, focus?: () => void}} Part */

const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

export class App {
  /**
   * @param {Profile} profile
   * @param {Record<string, string>} start
   * @param {() => void} render
   */
  constructor(profile, start, render) {
    this.profile = profile;
    this.store = new Store(profile, start, render);
    this.model = new Model(profile, this.store);
    this.tooltip = new Tooltip();
    this.palette = this.#makePalette();
    PREFERS_DARK.addEventListener("change", () => this.store.refresh());
  }

  get state() {
    return this.store.state;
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
    this.store.set({ theme: this.isDark ? "light" : "dark" });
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
