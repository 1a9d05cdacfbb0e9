// The page as a whole: its parts, which view shows, and the keys that work everywhere.
import { App } from "./app.js";
import { Details } from "./details.js";
import { bindKeys, button, fill, make, placeholder } from "./dom.js";
import { activeFilters, Filters } from "./filters.js";
import { FlameView } from "./flame_view.js";
import { FunctionsView } from "./functions_view.js";
import { makeHelp } from "./help.js";
import { InfoView } from "./info_view.js";
import { linesTitled } from "./profile.js";
import { SourceView } from "./source_view.js";
import { SpansView } from "./spans_view.js";
import { Status } from "./status.js";
import { Timeline } from "./timeline.js";
import { currentTab, tabsOf, Toolbar } from "./toolbar.js";
import { TreeView } from "./tree_view.js";

/** @import { Part } from "./app.js" */
/** @import { Profile } from "./profile.js" */

export class Page {
  #stage = make("div", { class: "stage", role: "tabpanel", tabindex: -1 });
  #nothing = placeholder(
    "Nothing to show",
    "No sample has a value for this metric under the filters in force.",
  );
  #wantsFocus = false;
  /** @type {Part | null} */
  #view = null;

  /**
   * @param {Profile} profile
   * @param {Record<string, string>} start
   */
  constructor(profile, start) {
    const app = (this.app = new App(profile, start, () => this.render()));
    /** @type {Record<string, Part>} */
    this.views = {
      flame: new FlameView(app),
      functions: new FunctionsView(app),
      tree: new TreeView(app),
      source: new SourceView(app),
      info: new InfoView(app),
      spans: new SpansView(app),
    };
    this.toolbar = new Toolbar(app, () => this.#focusView());
    this.help = makeHelp(profile.version);
    this.timeline = new Timeline(app);
    const [filters, details, status] = [new Filters(app), new Details(app), new Status(app)];
    /** @type {Part[]} */
    this.parts = [this.toolbar, filters, this.timeline, details, status];
    const main = make(
      "main",
      {},
      make("div", "left", this.toolbar.element, filters.element, this.#stage),
      details.element,
    );
    fill(
      document.body,
      this.#header(),
      this.#warnings(),
      this.timeline.element,
      main,
      status.element,
      app.tooltip.element,
      this.help,
    );
    this.#listen();
    this.#focusView();
  }

  render() {
    const { app } = this;
    const focused = document.activeElement;
    const isInPanel = Boolean(focused?.closest("#details"));
    app.applyTheme();
    for (const part of this.parts) part.update();
    const tab = currentTab(app);
    const isEmpty = !["info", "source", "spans"].includes(tab) && !app.model.root.width;
    const view = isEmpty ? null : this.views[tab];
    const element = view?.element ?? this.#nothing;
    if (element !== this.#stage.firstChild) {
      app.tooltip.hide();
      this.#view?.leave?.();
      fill(this.#stage, element);
      // Whoever opened a view from the side panel goes on in that view.
      this.#wantsFocus ||= isInPanel && Boolean(view && this.#view);
    }
    this.#view = view;
    view?.update();
    const hasLostFocus = focused !== document.body && document.activeElement === document.body;
    if (this.#wantsFocus || hasLostFocus || focused === this.#stage) {
      view?.focus?.();
      if (!this.#stage.contains(document.activeElement)) this.#stage.focus();
    }
    this.#wantsFocus = false;
  }

  #focusView() {
    this.#wantsFocus = true;
    this.app.store.refresh();
  }

  #header() {
    const { app } = this;
    const [after, before] = app.profile.runs;
    const command = after.facts.find(({ name }) => name === "command")?.text;
    const title = before ? `${before.title} → ${after.title}` : (command ?? after.title);
    return make(
      "header",
      "top",
      make("span", "logo", make("span", "mark"), "chiri"),
      make("h1", { class: "name", title }, title),
      make("span", "name muted", before ? command : command && after.title),
      this.toolbar.pickerGroup,
      button(
        { class: "icon theme", "aria-label": "Switch between light and dark", title: "Light or dark (t)" },
        () => app.toggleTheme(),
      ),
      button({ class: "icon", "aria-label": "Keys", title: "Keys (?)" }, () => this.help.showModal(), "?"),
    );
  }

  #warnings() {
    const { runs } = this.app.profile;
    const lines = runs.flatMap((run) =>
      linesTitled(run, "warning").map((text) =>
        make("p", {}, runs.length > 1 ? `${run.title}: ${text}` : text),
      ),
    );
    return lines.length > 0 && make("div", { class: "warnings", role: "alert", tabindex: 0 }, ...lines);
  }

  #escape() {
    const { state, store } = this.app;
    if (state.search) store.go({ search: "" });
    else if (state.zoom.length || state.selected >= 0) store.go({ zoom: [], selected: -1 });
    else store.go(activeFilters(this.app).at(-1)?.[2] ?? { window: [] });
  }

  #listen() {
    const { app } = this;
    const show = (/** @type {string} */ tab) => {
      app.store.go({ tab });
      this.#focusView();
    };
    const switchCode = () => {
      const isAssembly = app.state.tab === "source" && app.state.code === "assembly";
      app.store.go({ tab: "source", code: isAssembly ? "source" : "assembly" });
      this.#focusView();
    };
    bindKeys(document, {
      ...Object.fromEntries(tabsOf(app.profile).map(([tab], index) => [index + 1, () => show(tab)])),
      "/": () => this.toolbar.search.select(),
      "?": () => this.help.showModal(),
      Escape: () => this.#escape(),
      a: switchCode,
      f: () => app.filterSelected("focus"),
      h: () => app.filterSelected("hide"),
      i: () => app.store.go({ inverted: !app.state.inverted, zoom: [] }),
      r: () => this.timeline.scroller.focus(),
      t: () => app.toggleTheme(),
      x: () => app.filterSelected("ignore"),
    });
  }
}
