// One compile's spans as a tree of bars, and the attributes of the chosen span.

const MINOR_SHARE = 0.1; // a phase under this share of its compile starts out collapsed
const RECORD_PREFIX = "pt2.metrics.";

class Waterfall {
  constructor(onMove) {
    this.onMove = onMove;
    this.viewport = new Viewport("the waterfall", () => this.rows.draw());
    this.rows = new Rows({
      id: "waterfall",
      role: "tree",
      label: "Phases. Left and right collapse and expand, Enter zooms to a phase.",
      rowHeight: 24,
      render: (node) => this.render(node),
      onChoose: (node) => this.move(node),
    });
    const list = this.rows.element;
    this.viewport.listenTo(list);
    list.addEventListener("keydown", (event) => this.press(event));
    list.addEventListener("click", (event) => {
      if (event.target.matches(".twist")) this.toggle(this.rows.itemAt(event));
      else if (event.detail === 2) this.zoomTo(this.rows.chosen);
    });
    list.addEventListener("mousedown", (event) => { // neither a drag nor a double click selects text
      event.preventDefault();
      list.focus({ preventScroll: true });
    });
    this.viewport.buttons.prepend(
      h("button", { type: "button", onclick: () => this.moveToMostSelfTime() }, "Most self time"),
      h("button", { type: "button", onclick: () => this.expandAll() }, "Expand all"));
    this.details = h("div", { id: "span-details", tabindex: 0, role: "group", "aria-label": "Attributes" });
    const ruler = h(".ruler", null, h("span", null, "Phase"), h("span.figure", null, "Total"),
      h("span.figure.self", null, "Self"), this.viewport.axis);
    this.element = h("div", null, ruler, list, this.details);
  }

  open({ spans }) {
    const ancestors = [];
    const total = spans.reduce((end, span) => Math.max(end, span[START] + span[LENGTH]), 0);
    this.nodes = spans.map((span, index) => {
      const isParent = spans[index + 1]?.[DEPTH] > span[DEPTH];
      const collapsed = isParent && span[LENGTH] < MINOR_SHARE * total;
      return (ancestors[span[DEPTH]] = { span, index, isParent, collapsed, parent: ancestors[span[DEPTH] - 1] });
    });
    this.list();
    this.viewport.reset(total / 1e6);
    this.choose(this.nodes[0]);
  }

  get phase() {
    return this.rows.chosen.index;
  }

  move(node) {
    this.choose(node);
    this.onMove();
  }

  reveal(phase) {
    const node = this.nodes[phase] ?? this.nodes[0];
    for (let above = node.parent; above; above = above.parent) above.collapsed = false;
    this.list();
    this.choose(node);
  }

  moveToMostSelfTime() {
    this.reveal(largest(this.nodes, (node) => selfTime(node.span)).index);
    this.rows.element.focus();
    this.onMove();
  }

  list() {
    let hiddenBelow = Infinity;
    this.rows.show(this.nodes.filter(({ span, collapsed }) => {
      if (span[DEPTH] > hiddenBelow) return false;
      hiddenBelow = collapsed ? span[DEPTH] : Infinity;
      return true;
    }));
  }

  toggle(node) {
    node.collapsed = node.isParent && !node.collapsed;
    this.list();
  }

  expandAll() {
    for (const node of this.nodes) node.collapsed = false;
    this.list();
  }

  zoomTo({ span }) {
    this.viewport.show((span[START] - span[LENGTH] * 0.02) / 1e6, (span[LENGTH] * 1.04) / 1e6);
  }

  press(event) {
    const node = this.rows.chosen;
    if (event.shiftKey || event.altKey) return;
    if (event.key === "Enter") this.zoomTo(node);
    else if (event.key === "ArrowRight" && node.collapsed) this.toggle(node);
    else if (event.key === "ArrowLeft" && node.isParent && !node.collapsed) this.toggle(node);
    else if (event.key === "ArrowLeft" && node.parent) this.move(node.parent);
    else return;
    event.preventDefault();
  }

  render({ span, isParent, collapsed }) {
    const attributes = attributesOf(span[ATTRIBUTES]);
    const name = DATA.strings[span[NAME]];
    const from = clamp(this.viewport.share(span[START] / 1e6), -0.1, 1.1);
    const to = clamp(this.viewport.share((span[START] + span[LENGTH]) / 1e6), -0.1, 1.1);
    const background = stageColour(DATA.strings[span[STAGE]]);
    const seconds = Number(attributes.get("pt2.phase.total_time") ?? span[LENGTH] / 1e6);
    const roles = {
      role: "treeitem",
      "aria-level": span[DEPTH] + 1,
      "aria-expanded": isParent ? !collapsed : undefined,
    };
    return h(".row", roles,
      h("span.name", { title: name, style: { paddingLeft: `${Math.min(span[DEPTH] * 1.8, 40)}%` } },
        h("span.twist"), h("span.clip", null, name), spanTags(attributes)),
      h("span.figure", null, duration(seconds)),
      h("span.figure.self.quiet", null, duration(span[SELF] / 1e6)),
      h(".track", null, h(isAside(attributes) ? ".bar.aside" : ".bar", {
        style: { left: percent(from), width: percent(to - from), background },
      })));
  }

  choose(node) {
    this.rows.choose(node);
    const { span } = node;
    const stage = DATA.strings[span[STAGE]];
    const attributes = [...attributesOf(span[ATTRIBUTES])];
    const record = attributes.filter(([name]) => name.startsWith(RECORD_PREFIX));
    fill(this.details,
      h(".spread", null, h("h4", null, DATA.strings[span[NAME]]),
        h("span.quiet", null, swatch(stage), stage), quiet(`starts at ${duration(span[START] / 1e6)}`)),
      attributeList(attributes.filter(([name]) => !name.startsWith(RECORD_PREFIX))),
      span[EVENTS].map(([name, pairs]) => h("details", null,
        h("summary", null, `Event ${DATA.strings[name]}`), attributeList([...attributesOf(pairs)]))),
      record.length > 0 && h("details", null,
        h("summary", null, "PyTorch's CompilationMetrics"), attributeList(record)));
    this.details.scrollTop = 0;
  }
}

function spanTags(attributes) {
  const result = attributes.get("pt2.cache.result");
  return [
    attributes.has("pt2.phase.folded") && tag(`×${attributes.get("pt2.phase.folded")}`),
    attributes.has("pt2.phase.concurrent") && tag("pool"),
    result && tag(result, result === "hit" ? "good" : "warn"),
    attributes.has("error.type") && tag("error", "bad"),
    attributes.has("pt2.phase.interrupted") && tag("interrupted", "bad"),
  ];
}

function attributeList(pairs) {
  return h("dl.attributes.mono", null,
    pairs.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));
}
