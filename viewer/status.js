// The foot of the page: how far to trust the profile, and what the colours mean.
import { button, fill, make, swatch } from "./dom.js";
import { memo } from "./memo.js";
import { linesTitled, METRIC_FLAG } from "./profile.js";

/** @import { App } from "./app.js" */
/** @import { Palette } from "./colors.js" */

export class Status {
  element = make("footer", { id: "status" });
  #drawn = memo((/** @type {Palette} */ palette, /** @type {number} */ _metric) => this.#draw(palette));

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  update() {
    this.#drawn(this.app.palette, this.app.model.metricIndex);
  }

  /** @param {Palette} palette */
  #draw(palette) {
    const { profile, model, store } = this.app;
    const [after, before] = profile.runs.map((run) => linesTitled(run, "quality").join());
    const parts = [
      before === undefined ? after : `Before: ${before}  —  After: ${after}`,
      model.metric.flags & METRIC_FLAG.estimated && `${model.metric.name} is estimated from a sample`,
      profile.hasEdgesOnly && "the file has calls but no stacks, so there is no flame graph",
    ];
    const text = parts.filter(Boolean).join(" · ");
    const hints = profile.runs.flatMap((run) => linesTitled(run, "hint")).length;
    const scale = [-1, -0.4, -0.1, 0, 0.1, 0.4, 1].map((growth) => swatch(growth ? palette.change(growth) : palette.theme.plain));
    fill(
      this.element,
      make("span", { id: "quality", class: "name", title: text }, text),
      hints > 0 && button("more", () => store.go({ tab: "info" }), hints === 1 ? "1 hint" : `${hints} hints`),
      profile.isComparison && make("span", "scale", "Shrank", ...scale, "Grew", make("span", "faint", "grey is within noise")),
    );
  }
}
