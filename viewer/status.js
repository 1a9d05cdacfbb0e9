// The foot of the page: how far to trust the profile, and what the colours mean.
import { button, fill, make, swatch } from "./dom.js";
import { memo } from "./memo.js";
import { linesTitled, METRIC_FLAG } from "./profile.js";

/** @import { App } from "./app.js" */
/** @import { Palette } from "./colors.js" */

export class Status {
  element = make("footer", { id: "status" });
  #drawn = memo((/** @type {Palette} */ palette, /** @type {unknown} */ _value) => this.#draw(palette));

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  update() {
    this.#drawn(this.app.palette, this.app.model.value);
  }

  /** @param {Palette} palette */
  #draw(palette) {
    const { profile, model, store } = this.app;
    const [after, before] = profile.runs.map((run) => linesTitled(run, "quality").join());
    const parts = [
      before === undefined ? after : `Before: ${before}  —  After: ${after}`,
      model.metric.flags & METRIC_FLAG.estimated && `${model.metric.name} is estimated from a sample`,
      profile.isNormalized && "the earlier profile is scaled to the later one's total",
      profile.hasEdgesOnly && "the file has calls but no stacks, so there is no flame graph",
    ];
    const text = parts.filter(Boolean).join(" · ");
    const hints = profile.runs.flatMap((run) => linesTitled(run, "hint")).length;
    const scale = [-1, -0.4, -0.1, 0, 0.1, 0.4, 1].map((growth) =>
      swatch(growth ? palette.change(growth) : palette.theme.plain),
    );
    fill(
      this.element,
      make("span", { id: "quality", class: "name", title: text }, text),
      hints > 0 && button("more", () => store.go({ tab: "info" }), hints === 1 ? "1 hint" : `${hints} hints`),
      profile.isComparison
        ? make("span", "scale", "Shrank", ...scale, "Grew", make("span", "faint", "· grey is within noise"))
        : this.#legend(palette),
    );
  }

  /** The categories in use, the commonest first: those that do not fit are cut off.
   * @param {Palette} palette
   */
  #legend(palette) {
    const { model, profile } = this.app;
    const counts = profile.categories.map((name, category) => ({ name, category, count: 0 }));
    const { ofFunction } = model.categories;
    model.value.functions.total.forEach((total, id) => (counts[ofFunction[id]].count += Math.abs(total)));
    const used = counts.filter(({ count }) => count).sort((a, b) => b.count - a.count);
    return make(
      "div",
      "legend",
      ...used.map(({ name, category }) => make("span", {}, swatch(palette.category(category)), name)),
    );
  }
}
