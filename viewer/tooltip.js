import { fill, make } from "./dom.js";

/** @import { Child } from "./dom.js" */

const GAP = 14;

/** The one box that follows the pointer. */
export class Tooltip {
  element = make("div", { class: "tooltip", role: "tooltip", hidden: true });

  /**
   * @param {{clientX: number, clientY: number}} pointer
   * @param {Child[]} children
   */
  show({ clientX, clientY }, ...children) {
    fill(this.element, ...children);
    this.element.hidden = false;
    const { offsetWidth, offsetHeight } = this.element;
    const left = Math.max(4, Math.min(clientX + GAP, innerWidth - offsetWidth - 4));
    const fitsBelow = clientY + GAP + offsetHeight < innerHeight;
    const top = fitsBelow ? clientY + GAP : Math.max(4, clientY - GAP - offsetHeight);
    this.element.style.transform = `translate(${left}px, ${top}px)`;
  }

  hide() {
    this.element.hidden = true;
  }
}
