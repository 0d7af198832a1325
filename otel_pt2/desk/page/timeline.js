// The job's timeline: a lane for each rank, and each compile painted by the stage it was in.

const MOST_TRACKS = 4; // for compiles that overlap in one lane

// Where a compile's stage changes, depth first, so that a child paints over its parent.
function stageStretches(spans) {
  const [stretches, painted] = [[], []]; // the stage that is showing at each depth
  for (const span of spans) {
    const [depth, stage, start] = [span[DEPTH], span[STAGE], span[START]];
    const [last, end] = [stretches.at(-1), start + span[LENGTH]];
    painted[depth] = painted[depth - 1];
    if (stage === painted[depth] || isAside(attributesOf(span[ATTRIBUTES]))) continue;
    painted[depth] = stage;
    if (last?.stage === stage && last.depth === depth && start - last.end < 1000) last.end = end;
    else stretches.push({ stage, depth, start, end });
  }
  return stretches;
}

class Timeline {
  constructor(run, onOpen) {
    Object.assign(this, { run, onOpen, marked: run.compiles[0] });
    this.viewport = new Viewport("the timeline", () => this.draw());
    this.caption = h("p.caption.spread", { "aria-live": "polite" });
    this.canvas = h("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Timeline. Arrow keys move between compiles, Enter opens one, + and - zoom.",
      onpointermove: (event) => this.describe(this.compileAt(event) ?? this.marked),
      onpointerleave: () => this.describe(this.marked),
      onclick: (event) => this.compileAt(event) && onOpen(this.compileAt(event)),
      onkeydown: (event) => this.press(event),
    });
    const labels = this.layOut();
    this.viewport.listenTo(this.canvas);
    const stages = new Set(run.compiles.flatMap((compile) => Object.keys(compile.stages)));
    this.element = section("timeline", "Timeline",
      [quiet("Click a compile to open it. Ctrl+wheel zooms, dragging pans."), this.viewport.buttons],
      h(".timeline", null, h("div"), this.viewport.axis, labels, this.canvas),
      this.caption,
      h(".legend.spread", null,
        [...STAGE_COLOURS.keys()].filter((stage) => stages.has(stage))
          .map((stage) => h("span", null, swatch(stage), stage)),
        h("span.push", null, "Line above a compile: ", h("b.warn", null, "recompile or fallback"),
          ", ", h("b.bad", null, "error or interrupted"))));
    this.viewport.reset(run.compiles.reduce((end, compile) => Math.max(end, compile.end), 0));
  }

  layOut() {
    this.ranks = [...new Set(this.run.compiles.map(({ rank }) => rank))].sort((a, b) => (a ?? -1) - (b ?? -1));
    const lanes = new Map(this.ranks.map((rank) => [rank, []])); // when each track frees up
    this.trackHeight = lanes.size <= 8 ? 38 : 16;
    const tracks = this.run.compiles.map((compile) => {
      const ends = lanes.get(compile.rank);
      const free = ends.findIndex((end) => end <= compile.start + 1e-6);
      const track = free < 0 ? Math.min(ends.length, MOST_TRACKS - 1) : free;
      ends[track] = compile.end;
      return track;
    });
    const [tops, labels] = [new Map(), h(".lanes")];
    this.height = 0;
    for (const [rank, ends] of lanes) {
      tops.set(rank, this.height);
      const style = { top: `${this.height + this.trackHeight / 2}px` };
      labels.append(h("span", { style }, rank === null ? "process" : rankName(rank)));
      this.height += ends.length * this.trackHeight;
    }
    this.laneTops = [...tops.values()];
    this.tops = this.run.compiles.map((c) => tops.get(c.rank) + tracks[c.index] * this.trackHeight);
    this.canvas.style.height = `${this.height}px`;
    return labels;
  }

  draw() {
    const { canvas, viewport, trackHeight } = this;
    const width = canvas.clientWidth;
    if (!width) return;
    const density = this.height > 4000 ? 1 : devicePixelRatio;
    [canvas.width, canvas.height] = [width * density, this.height * density];
    const pen = canvas.getContext("2d");
    pen.scale(density, density);
    const [line, card, text, warn, bad] = ["line", "card", "text", "warn", "bad"].map((name) => {
      canvas.style.color = `var(--${name})`; // resolves light-dark(), which a canvas cannot
      return getComputedStyle(canvas).color;
    });
    const x = (time) => clamp(viewport.share(time) * width, -4, width + 4);
    const paint = (colour, from, to, top, height) => {
      pen.fillStyle = colour;
      pen.fillRect(from, top, Math.max(to - from, 1), height);
    };
    for (const top of this.laneTops) paint(line, 0, width, top, 1);
    const margin = trackHeight / 5;
    const height = trackHeight - 1.6 * margin;
    for (const compile of this.run.compiles) {
      const [from, to, top] = [x(compile.start), x(compile.end), this.tops[compile.index] + margin];
      if (to < 0 || from > width) continue;
      this.paintStages(compile, x, (stage, a, b) => paint(stageColour(stage), a, b, top, height));
      const tone = OUTCOME_TONES.get(compile.outcome) ?? (compile.recompile_cause && "warn");
      if (tone) paint(tone === "bad" ? bad : warn, from, to, top - margin * 0.7, margin * 0.4 + 0.5);
      if (to - from > 3) paint(card, to - 1, to, top - margin + 1, height + margin);
    }
    const { start, end, index } = this.marked;
    Object.assign(pen, { strokeStyle: text, lineWidth: 2 });
    pen.strokeRect(x(start), this.tops[index] + margin, Math.max(x(end) - x(start), 1), height);
  }

  paintStages(compile, x, paint) {
    const [from, to] = [x(compile.start), x(compile.end)];
    if (to - from < 3 || compile.spans.length === 1) {
      const stages = Object.entries(compile.stages);
      paint(stages.reduce((most, stage) => (stage[1] > most[1] ? stage : most))[0], from, to);
      return;
    }
    for (const { stage, start, end } of (compile.stretches ??= stageStretches(compile.spans))) {
      const [a, b] = [x(compile.start + start / 1e6), x(compile.start + end / 1e6)];
      if (b - a >= 0.7) paint(DATA.strings[stage], a, b);
    }
  }

  compileAt(event) {
    const time = this.viewport.from + this.viewport.shareAt(event) * this.viewport.length;
    const reach = (3 * this.viewport.length) / this.canvas.clientWidth;
    const near = (slack) => this.run.compiles.findLast((compile) => {
      const below = event.offsetY - this.tops[compile.index];
      return below >= 0 && below < this.trackHeight &&
        time >= compile.start - slack && time <= compile.end + slack;
    });
    return near(0) ?? near(reach);
  }

  press(event) {
    const { marked, ranks, run } = this;
    const onRank = (rank) => run.compiles.filter((compile) => compile.rank === rank);
    const along = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const across = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.key === "Enter") this.onOpen(marked);
    if (event.shiftKey || event.altKey || !(along || across)) return;
    event.preventDefault();
    const lane = ranks.indexOf(marked.rank) + (across ?? 0);
    const others = onRank(ranks[clamp(lane, 0, ranks.length - 1)]);
    const next = along
      ? others[others.indexOf(marked) + along]
      : others.find((compile) => compile.end > marked.start) ?? others.at(-1);
    if (next) this.mark(next);
  }

  mark(compile) {
    this.marked = compile;
    this.describe(compile);
    const { viewport, canvas, trackHeight } = this;
    const [lanes, top] = [canvas.parentElement, this.tops[compile.index]];
    lanes.scrollTop = clamp(lanes.scrollTop, top + trackHeight + 26 - lanes.clientHeight, top);
    const inView = viewport.share(compile.end) >= 0 && viewport.share(compile.start) <= 1;
    viewport.show(inView ? viewport.from : compile.start - viewport.length / 4, viewport.length);
  }

  describe(compile) {
    if (compile === this.described) return;
    this.described = compile;
    fill(this.caption, h("b", null, compile.label), quiet(compile.short),
      h("span", null, duration(compile.seconds)), compileTags(compile), mono(compile.where));
  }
}
