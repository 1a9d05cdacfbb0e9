// Making elements. Strings only ever become text nodes, so a name cannot become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => typeof child === "string" || child instanceof Node));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {Child[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value !== undefined && value !== "") element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {string | Attributes} attributes
 * @param {() => void} action
 * @param {Child[]} children
 */
export function button(attributes, action, ...children) {
  const element = make("button", attributes, ...children);
  element.addEventListener("click", action);
  return element;
}

/** Like fill(), but a button that has the focus hands it to the one that takes its place.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refill(parent, ...children) {
  const buttons = () => [...parent.querySelectorAll("button")];
  const focused = buttons().findIndex((element) => element === document.activeElement);
  fill(parent, ...children);
  if (focused >= 0) (buttons()[focused] ?? buttons().at(-1))?.focus({ preventScroll: true });
}

/**
 * Buttons of which one is pressed.
 * @param {string} label
 * @param {Record<string, string>} choices Their titles, by value.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  const buttons = Object.entries(choices).map(([value, title]) =>
    button({ "aria-pressed": value === chosen }, () => choose(value), title),
  );
  return make("div", { class: "segments", role: "group", "aria-label": label }, ...buttons);
}

/** @param {string} color */
export function swatch(color) {
  return make("span", { class: "swatch", style: `background:${color}` });
}

/**
 * What stands in for a view that has nothing to show.
 * @param {string} title
 * @param {string} text
 */
export function placeholder(title, text) {
  return make("div", "placeholder", make("h2", {}, title), make("p", {}, text));
}

/**
 * Sizes and clears a canvas, and returns a context that counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const ratio = devicePixelRatio;
  const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

/**
 * Calls the action that has the key's name, and keeps that key from the browser.
 * @param {HTMLElement | Document} target
 * @param {Record<string, (event: KeyboardEvent) => void>} actions
 */
export function bindKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const press = /** @type {KeyboardEvent} */ (event);
    const isTyping =
      press.target !== target && press.target instanceof Element && press.target.matches("input, select");
    if (isTyping || press.ctrlKey || press.metaKey || press.altKey) return;
    if (!Object.hasOwn(actions, press.key)) return;
    press.preventDefault();
    press.stopPropagation();
    actions[press.key](press);
  });
}
