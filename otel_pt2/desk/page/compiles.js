// The list of compiles, beside the chosen one's links and waterfall.

const LINK_NAMES = new Map([
  ["forward", ["Forward", "At first call"]],
  ["previous", ["Recompile of", "Recompiled as"]],
  ["outer", ["Inside", "Holds"]],
]);

class CompileBrowser {
  // `onMove` hears of each change that the reader makes to `place`.
  constructor(run, onMove) {
    this.run = run;
    this.longest = run.slowest.seconds;
    this.rows = new Rows({
      id: "compile-list",
      role: "listbox",
      label: "Compiles",
      rowHeight: 48,
      render: (compile) => this.render(compile),
      onChoose: (compile) => {
        this.open(compile);
        onMove();
      },
    });
    this.filter = h("input", {
      type: "search",
      placeholder: "Filter by name, id, file, rank…",
      "aria-label": "Filter compiles",
      oninput: () => {
        this.list();
        onMove();
      },
    });
    const reorder = () => {
      this.list();
      onMove();
    };
    this.order = h("select", { "aria-label": "Order of compiles", onchange: reorder },
      h("option", { value: "" }, "In order"), h("option", { value: "seconds" }, "Slowest"));
    this.tally = h("span.quiet", { "aria-live": "polite" });
    this.heading = h("div");
    this.waterfall = new Waterfall(onMove);
    this.title = h("span.spread");
    const tools = h(".spread", null, this.title, this.waterfall.viewport.buttons);
    this.element = section("compiles", "Compiles", this.tally,
      h(".browser", null,
        h("div", null, h(".filters", null, this.filter, this.order), this.rows.element),
        h("div", null, tools, this.heading, this.waterfall.element)));
    this.list();
  }

  get place() {
    const [filter, order] = [this.filter.value, this.order.value];
    return { compile: this.compile.index, phase: this.waterfall.phase || undefined, filter, order };
  }

  show(compile, { phase, filter, order }) {
    this.filter.value = filter;
    this.order.value = order;
    this.list();
    if (compile !== this.compile) this.open(compile);
    this.waterfall.reveal(phase ?? 0);
  }

  // Read from the row itself, so that the filter finds whatever a row shows.
  textOf(compile) {
    const parts = () => [...this.render(compile).querySelectorAll("span")].map((part) => part.textContent);
    return (compile.text ??= [linkText(compile), ...parts(), compile.where].join(" ").toLowerCase());
  }

  list() {
    const wanted = this.filter.value.trim().toLowerCase();
    const shown = this.run.compiles.filter((compile) => !wanted || this.textOf(compile).includes(wanted));
    if (this.order.value === "seconds") shown.sort((a, b) => b.seconds - a.seconds);
    this.tally.textContent = wanted
      ? `${shown.length.toLocaleString("en")} of ${this.run.compiles.length.toLocaleString("en")} match`
      : "Double-click a phase to zoom to it.";
    this.rows.show(shown);
  }

  render(compile) {
    const parts = Object.entries(compile.stages).map(([stage, seconds]) =>
      h("span", { style: { width: percent(seconds / this.longest), background: stageColour(stage) } }));
    return h(".row", { role: "option" },
      h("span.clip", { title: compile.label }, compile.label),
      h("span.figure", null, duration(compile.seconds)),
      h("span.facts", null, quiet(compile.short),
        compile.resume_line && quiet(`from line ${compile.resume_line}`), compileTags(compile)),
      h(".meter", null, parts));
  }

  open(compile) {
    this.compile = compile;
    this.rows.choose(compile);
    const groups = new Map();
    const add = (name, other) => (groups.get(name) ?? groups.set(name, []).get(name)).push(other.index);
    for (const [kind, target] of Object.entries(compile.links)) {
      add(LINK_NAMES.get(kind)?.[0] ?? kind, this.run.compiles[target]);
    }
    for (const [kind, other] of compile.incoming) {
      add(other.kind === "backward" ? "Backward" : LINK_NAMES.get(kind)?.[1] ?? kind, other);
    }
    const missing = compile.phases + 1 - compile.spans.length;
    fill(this.title, h("h3", { id: "compile-title" }, compile.label), quiet(compile.short), compileTags(compile));
    fill(this.heading, h(".spread", { id: "compile-links" }, mono(compile.where),
      [...groups].map(([name, indexes]) =>
        h(".spread", null, quiet(`${name}:`), compileLinks(this.run, indexes, 6))),
      missing > 0 && h("span.warn", null, `${count(missing, "phase")} left out to keep the page small`)));
    this.waterfall.open(compile);
  }
}
