// The flame graph: zooming, pointing and moving about by keyboard.
import { bindKeys, button, make, prepareCanvas, refill, swatch } from "./dom.js";
import { figuresGrid, figuresOfBranch, locationOf } from "./figures.js";
import { layOut, nameOf, paint, ROW } from "./flame_paint.js";
import { formatShare } from "./format.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branch.js" */
/** @import { Box, Span } from "./flame_paint.js" */

const ZOOM_MS = 160;
const MARGIN = 8;
/** Rows that are laid out beyond the screen, so that the scroll bar knows that they exist. */
const ROWS_AHEAD = 12;
const MOST_CRUMBS = 6;

export class FlameView {
  #canvas = make("canvas");
  #hover = make("div", { class: "outline", hidden: true });
  #cursorOutline = make("div", { class: "outline cursor", hidden: true });
  #sheet = make("div", "sheet", this.#canvas, this.#hover, this.#cursorOutline);
  #crumbs = make("nav", { class: "crumbs", "aria-label": "Zoom" });
  #spoken = make("div", { class: "spoken", "aria-live": "polite" });
  /** @type {Box[]} */
  #boxes = [];
  /** @type {Span} */
  #span = { left: 0, right: 1 };
  /** The path of the branch that the arrow keys move.
   * @type {number[]}
   */
  #cursor = [];
  /** @type {{root?: Branch, zoomed?: Branch}} */
  #shown = {};
  #animation = 0;
  /** Where the pointer is, while the frames move beneath it.
   * @type {MouseEvent | null}
   */
  #pointer = null;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    const description = {
      role: "application",
      "aria-label": "Flame graph. The arrow keys move, and Enter zooms.",
    };
    this.scroller = make("div", { id: "flame", class: "flame", tabindex: 0, ...description }, this.#sheet);
    this.element = make("div", "view", this.#crumbs, this.scroller, this.#spoken);
    this.scroller.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => app.store.refresh()).observe(this.scroller);
    this.#canvas.addEventListener("pointermove", (event) => this.#point(event));
    this.#canvas.addEventListener("pointerleave", () => this.#point(null));
    this.#canvas.addEventListener("click", (event) => this.#click(event));
    bindKeys(this.scroller, {
      ArrowUp: () => this.#move((branch) => branch.parent),
      ArrowDown: () => this.#move((branch) => branch.children[0]),
      ArrowLeft: () => this.#move((branch) => this.#beside(branch, -1)),
      ArrowRight: () => this.#move((branch) => this.#beside(branch, 1)),
      Enter: () => this.#zoom(app.model.root.follow(this.#cursor)),
      Backspace: () => this.#zoom(this.#zoomed.parent ?? this.#zoomed),
      Home: () => this.#zoom(app.model.root),
    });
  }

  focus() {
    this.scroller.focus();
  }

  update() {
    const { root } = this.app.model;
    const zoomed = this.#zoomed;
    const target = { left: zoomed.left / root.width, right: (zoomed.left + zoomed.width) / root.width };
    const { root: oldRoot, zoomed: oldZoomed } = this.#shown;
    this.#shown = { root, zoomed };
    this.#showCrumbs(zoomed);
    if (zoomed === oldZoomed) return this.#draw();
    if (String(zoomed.path) !== String(oldZoomed?.path)) {
      this.#cursor = zoomed.path;
      this.#reveal(zoomed.depth, Math.floor(this.scroller.clientHeight / ROW / 2));
    }
    return this.#animate(
      target,
      root === oldRoot && !matchMedia("(prefers-reduced-motion)").matches ? ZOOM_MS : 0,
    );
  }

  get #zoomed() {
    return this.app.model.root.follow(this.app.state.zoom);
  }

  /** @param {Branch} branch */
  #zoom(branch) {
    this.app.store.go({ zoom: branch.path, selected: branch.id });
  }

  /**
   * @param {Span} target
   * @param {number} durationMs
   */
  #animate(target, durationMs) {
    cancelAnimationFrame(this.#animation);
    const from = this.#span;
    const start = performance.now();
    const [oldSize, newSize] = [from.right - from.left, target.right - target.left];
    const step = () => {
      const progress = durationMs ? Math.min(1, (performance.now() - start) / durationMs) : 1;
      const eased = 1 - (1 - progress) ** 3;
      // The scale changes by equal factors, which is what looks even.
      const size = oldSize * (newSize / oldSize) ** eased;
      const way = Math.abs(newSize - oldSize) > 1e-12 ? (size - oldSize) / (newSize - oldSize) : eased;
      const left = from.left + (target.left - from.left) * way;
      this.#span = progress < 1 ? { left, right: left + size } : target;
      this.#draw();
      if (progress < 1) this.#animation = requestAnimationFrame(step);
    };
    step();
  }

  #draw() {
    const { root, zoomed } = this.#shown;
    const { scrollTop: top, clientHeight: height, clientWidth } = this.scroller;
    if (!root || !zoomed || !height) return;
    const width = clientWidth - 2 * MARGIN;
    this.#boxes = layOut(root, this.#span, width, Math.ceil((top + height) / ROW) + ROWS_AHEAD);
    this.#sheet.style.height = `${Math.max(height, ((this.#boxes.at(-1)?.branch.depth ?? 0) + 2) * ROW)}px`;
    paint(this.app, prepareCanvas(this.#canvas, width, height), this.#boxes, {
      top,
      height,
      zoomDepth: zoomed.depth,
    });
    if (this.#pointer) this.#point(this.#canvas.matches(":hover") ? this.#pointer : null);
    const cursor = root.follow(this.#cursor);
    this.#outline(
      this.#cursorOutline,
      this.#boxes.find(({ branch }) => branch === cursor),
    );
  }

  /**
   * @param {HTMLElement} outline
   * @param {Box | undefined} box
   */
  #outline(outline, box) {
    outline.hidden = !box;
    if (box)
      outline.style.cssText = `left:${box.x}px;top:${box.branch.depth * ROW}px;width:${Math.max(2, box.width - 1)}px`;
  }

  /** @param {MouseEvent} event */
  #boxAt({ clientX, clientY }) {
    const { left, top } = this.#sheet.getBoundingClientRect();
    const [across, depth] = [clientX - left, Math.floor((clientY - top) / ROW)];
    return this.#boxes.find(
      ({ branch, x, width }) => branch.depth === depth && across >= x && across < x + width,
    );
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const box = this.#boxAt(event);
    this.scroller.classList.remove("has-cursor");
    if (box) this.#zoom(box.branch);
    else this.app.store.go({ selected: -1 });
  }

  /** @param {MouseEvent | null} event */
  #point(event) {
    const { app } = this;
    this.#pointer = event;
    const box = event ? this.#boxAt(event) : undefined;
    this.#outline(this.#hover, box);
    this.#canvas.style.cursor = box ? "pointer" : "";
    if (!event || !box) return app.tooltip.hide();
    const { branch } = box;
    const siblings = branch.parent?.children ?? [];
    const others = box.isRemainder ? siblings.length - siblings.indexOf(branch) - 1 : 0;
    const origin = branch.parent && [app.profile.categories[branch.category], locationOf(app, branch.id)];
    return app.tooltip.show(
      event,
      make("div", "title", nameOf(app, branch)),
      origin &&
        make(
          "div",
          "origin",
          swatch(app.palette.category(branch.category)),
          origin.filter(Boolean).join(" · "),
        ),
      figuresGrid(app.model, figuresOfBranch(branch)),
      others > 0 && make("div", "origin", `and ${others} narrower beside it`),
    );
  }

  /**
   * The next box in the row, which may have another parent.
   * @param {Branch} branch
   * @param {number} direction
   */
  #beside(branch, direction) {
    const siblings = branch.parent?.children ?? [];
    const row = this.#boxes.map((box) => box.branch).filter(({ depth }) => depth === branch.depth);
    return (
      siblings[siblings.indexOf(branch) + direction] ??
      (row.includes(branch) ? row[row.indexOf(branch) + direction] : null)
    );
  }

  /** @param {(branch: Branch) => Branch | null | undefined} step */
  #move(step) {
    const { model, store } = this.app;
    const from = model.root.follow(this.#cursor);
    const zoomed = this.#zoomed;
    const isDownToZoomed = from.depth < zoomed.depth && step(from)?.parent === from;
    const branch = isDownToZoomed ? model.root.follow(zoomed.path.slice(0, from.depth + 1)) : step(from);
    if (!branch) return;
    this.#cursor = branch.path;
    this.scroller.classList.add("has-cursor");
    const isInSight = this.#cursor.every((id, i) => id === (zoomed.path[i] ?? id));
    store.adjust({ selected: branch.id, zoom: (isInSight ? zoomed : branch).path });
    this.#reveal(branch.depth, 2);
    this.#spoken.textContent = `${nameOf(this.app, branch)}, ${model.format(figuresOfBranch(branch).total)}`;
  }

  /**
   * @param {number} depth
   * @param {number} rowsBelow
   */
  #reveal(depth, rowsBelow) {
    const { scrollTop, clientHeight } = this.scroller;
    const bottom = (depth + 1 + rowsBelow) * ROW;
    this.#sheet.style.height = `${Math.max(this.#sheet.offsetHeight, bottom)}px`;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, bottom - clientHeight), (depth - 1) * ROW);
  }

  /** @param {Branch} zoomed */
  #showCrumbs(zoomed) {
    const { app } = this;
    const trail = [zoomed];
    for (let { parent } = zoomed; parent; parent = parent.parent) trail.push(parent);
    const kept =
      trail.length > MOST_CRUMBS ? [...trail.slice(0, MOST_CRUMBS - 2), null, app.model.root] : trail;
    const crumbs = kept.reverse().map((branch) => {
      if (!branch) return make("span", "crumb", "…");
      const attributes = { class: "crumb", title: nameOf(app, branch), "aria-current": branch === zoomed };
      return button(attributes, () => this.#zoom(branch), nameOf(app, branch));
    });
    const { total } = figuresOfBranch(zoomed);
    const size = `${app.model.format(total)} · ${formatShare(total, app.model.value.total)}`;
    const hint = app.state.inverted ? "Leaves first, their callers below." : "Click a frame to zoom.";
    refill(this.#crumbs, ...crumbs, make("span", "aside", zoomed.parent ? size : hint));
  }
}
