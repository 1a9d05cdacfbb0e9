// The list of keys.
import { button, make } from "./dom.js";

const KEYS = [
  ["1 2 3 4 5 6", "Choose a view"],
  ["/", "Search, by text or regular expression"],
  ["← ↑ → ↓", "Move in the flame graph, a table or the timeline"],
  ["Enter", "Zoom in, open a branch, show a function's source, or follow a jump"],
  ["Backspace", "Zoom out one step"],
  ["Esc", "Clear the search, then the zoom and selection, then each filter"],
  ["i", "Invert the stacks"],
  ["f x h", "Focus on, ignore or hide the selected function"],
  ["a", "Switch between source and assembly"],
  ["r", "Go to the timeline; there, Shift with ← or → moves the range's end"],
  ["t", "Switch between light and dark"],
  ["?", "Show this list"],
];

/** @param {string} version */
export function makeHelp(version) {
  const rows = KEYS.flatMap(([keys, text]) => [
    make("dt", {}, ...keys.split(" ").map((key) => make("kbd", {}, key))),
    make("dd", {}, text),
  ]);
  const dialog = make("dialog", { "aria-label": "Keys", closedby: "any" });
  const close = button({ class: "icon", "aria-label": "Close" }, () => dialog.close(), "×");
  const heading = make("div", "heading", make("h2", {}, "Keys"), close);
  dialog.append(heading, make("dl", {}, ...rows), make("p", "faint", `chiri ${version}`));
  // While it is open, the page's own keys do nothing.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  return dialog;
}
