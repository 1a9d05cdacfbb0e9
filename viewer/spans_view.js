// The table of spans. Choosing one filters the other views, and lists its slowest.
import { button, make, refill } from "./dom.js";
import { formatCount, formatMoment, formatTime } from "./format.js";
import { threadName } from "./profile.js";
import { choicesOfSpan, labelsWithSpan, NO_SPAN, repeatsInside, slowestOf } from "./spans.js";
import { Table } from "./table.js";

/** @import { App } from "./app.js" */
/** @import { Column } from "./table.js" */
/** @import { SpanRow } from "./unpack.js" */

const MOST_SHOWN = 10;
const FIGURES = { count: "Count", total: "Total", p50: "Median", p95: "p95", max: "Slowest" };

export class SpansView {
  #about = make("div", { class: "about-span", tabindex: 0, "aria-label": "The chosen span" });

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.run = app.profile.runs[0];
    const choices = (/** @type {SpanRow} */ row) => ({
      ...(app.state.span > 0 ? NO_SPAN : {}),
      labels: labelsWithSpan(app, this.run.strings[row.name]),
    });
    /** @type {Table<SpanRow>} */
    this.table = new Table(
      { id: "spans", label: "Spans", role: "grid", rowHeight: 24 },
      {
        select: (row) => app.store.adjust(choices(row)),
        activate: (row) => app.store.go({ ...choices(row), tab: "flame" }),
        sort: (sort) => app.store.go({ sort }),
      },
    );
    this.element = make("div", "view spans", this.table.element, this.#about);
  }

  focus() {
    this.table.element.focus();
  }

  update() {
    const { profile, state } = this.app;
    const { strings, spanRows } = this.run;
    const keys = /** @type {(keyof FIGURES)[]} */ (Object.keys(FIGURES));
    const order = keys.find((key) => key === state.sort) ?? "total";
    const rows = spanRows.toSorted((a, b) => b[order] - a[order]);
    /** @type {Column<SpanRow>[]} */
    const columns = keys.map((key) => ({
      key,
      title: FIGURES[key],
      width: "84px",
      narrow: key === "p95" ? "" : "72px",
      isNumber: true,
      cell: (row) => [key === "count" ? formatCount(row.count) : formatTime(row[key])],
    }));
    columns.push({
      title: "Span",
      width: "minmax(0, 1fr)",
      cell: (row) => [make("span", { class: "name", title: strings[row.name] }, strings[row.name])],
    });
    const chosen = state.labels.map((pair) => profile.labels.pairs[pair]).find(({ key }) => key === "span");
    const current = rows.findIndex((row) => strings[row.name] === chosen?.value);
    this.table.show({ columns, rows, current, sort: { key: order, isAscending: false } });
    refill(
      this.#about,
      ...this.#repeats(chosen?.value),
      ...(chosen ? this.#slowest(chosen.value) : []),
      make("p", "muted", "The table counts every span. Choose one, and the other views show only its time."),
    );
  }

  /** @param {string | undefined} chosen */
  #repeats(chosen) {
    const { strings, spanRepeats } = this.run;
    const items = spanRepeats
      .filter(({ outer, name }) => !chosen || strings[outer] === chosen || strings[name] === chosen)
      .slice(0, MOST_SHOWN)
      .map(({ name, runs, lines }) =>
        make(
          "p",
          "repeat",
          make("code", {}, strings[name]),
          make("span", {}, ` ran ${runs}`),
          lines.length > 0 && make("b", {}, `, from ${lines.join(" and ")}`),
        ),
      );
    return items.length ? [make("h3", {}, "Repeated"), ...items] : [];
  }

  /** @param {string} chosen */
  #slowest(chosen) {
    const { app } = this;
    const { time, duration, thread } = app.profile.spans;
    const buttons = slowestOf(app.profile, chosen)
      .slice(0, MOST_SHOWN)
      .map((span) => {
        const choices = choicesOfSpan(app, span);
        const place = `At ${formatMoment(time[span], 1e6)}, in ${threadName(app.profile, thread[span])}`;
        return button(
          { class: "chip", title: [place, ...repeatsInside(app.profile, span)].join("\n") },
          () => app.store.go({ ...choices, window: choices.range, tab: "flame" }),
          formatTime(duration[span]),
        );
      });
    return buttons.length ? [make("h3", {}, "The slowest"), make("p", "slowest", ...buttons)] : [];
  }
}
