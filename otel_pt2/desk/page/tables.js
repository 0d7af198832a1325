// The sections that only show the summary.

const MENU_NAMES = new Map([
  ["causes", "Findings"], ["graph", "Graph"], ["stages", "Stages"],
]);

function headline(run) {
  const { counts } = run;
  const figure = (name, value, link, tone = "") => {
    const text = value.toLocaleString("en");
    return h("div", null, h("dt", null, name), h(`dd${value ? tone : ""}`, null, link ? link(text) : text));
  };
  const to = (id, exists) => exists > 0 && ((text) => sectionLink(id, text));
  const withOutcome = (name, number, outcome, tone) => {
    const first = run.compiles.find((compile) => compile.outcome === outcome);
    const href = addressOf({ run: run.number, compile: first?.index, filter: outcome });
    return number > 0 && figure(name, number, first && ((text) => h("a", { href }, text)), tone);
  };
  const facts = [
    run.started.replace("T", " ").replace("Z", " UTC"),
    run.torch_version && `PyTorch ${run.torch_version}`,
    run.severalRanks && count(run.rank_count, "rank"),
    run.job_id && `job ${run.job_id}`,
    run.source === "log" && `from ${run.files ?? "a TORCH_TRACE log"}`,
  ];
  return h(".headline", null,
    h("div", null, h("h1", null, run.name ?? "Compile report"), quiet(facts.filter(Boolean).join(" · "))),
    h("dl.figures", null,
      figure(run.severalRanks ? "Compile time, slowest rank" : "Compile time", duration(run.seconds),
        to("stages", counts.compiles)),
      figure("Compiles", counts.compiles, to("compiles", counts.compiles)),
      figure("Recompiles", counts.recompiles, to("recompiles", counts.recompiles), ".warn"),
      figure("Graph breaks", counts.graph_breaks, to("graph-breaks", counts.graph_breaks), ".warn"),
      withOutcome("Fallbacks", counts.fallbacks, "fallback", ".warn"),
      withOutcome("Errors", counts.errors, "error", ".bad"),
      withOutcome("Interrupted", counts.interrupted, "interrupted", ".bad"),
      run.cache !== "none" && figure("Cache", run.cache, to("caches", run.caches.length))));
}

function leftOut(run) {
  return run.left_out.length > 0 && h("p.warn", { id: "left-out" },
    `Left out to keep this page small: ${run.left_out.join("; ")}. Totals and findings count everything. `,
    "To see it all, use --json or --perfetto, or give report one rank's file.");
}

const meter = (share, background) => h(".meter", null, h("span", { style: { width: percent(share), background } }));

function stagesSection(run) {
  const rows = Object.entries(run.stages).map(([stage, seconds]) => [
    h("span", null, stage),
    meter(seconds / run.seconds, stageColour(stage)),
    h("span.figure", null, duration(seconds)),
    h("span.figure.quiet", null, `${Math.round((100 * seconds) / run.seconds || 0)}%`),
  ]);
  const remark = run.severalRanks && quiet(`${rankName(run.slowest_rank)}, the slowest`);
  return section("stages", "Time by stage", remark, h(".stages", null, rows),
    run.parts.length > 0 && h("div", { id: "parts" }, table(["Part", ">Time", "Why"], run.parts,
      (part) => [part.title, duration(part.seconds), part.explanation])),
    mostSelfTime(run));
}

function mostSelfTime(run) {
  const tops = run.compiles.map((compile) => ({ compile, span: largest(compile.spans, selfTime) }));
  const { compile, span } = largest(tops, (top) => selfTime(top.span));
  const href = addressOf({ run: run.number, compile: compile.index, phase: compile.spans.indexOf(span) });
  return h("p", { id: "most-self-time" }, quiet("Most self time: "), h("a", { href }, DATA.strings[span[NAME]]),
    quiet(`, ${duration(span[SELF] / 1e6)} in ${linkText(compile)}`));
}

function graphSection(run) {
  const { operations, modules, lines } = run.graph;
  const onRank = run.severalRanks ? ` on ${rankName(run.slowest_rank)}` : "";
  const counted = operations > 0 &&
    ` The finished graphs have ${count(operations, "operation")}. A recompile adds to the time, but not to the counts.`;
  const byLine = lines.length > 0 && !run.has_one_large_line;
  return (byLine || modules.length > 0) && section("graph", operations ? "Where the graph comes from" : "Where the time goes",
    quiet(`Estimates${onRank}.${counted || ""}`), byLine && linesTable(run), modules.length > 0 && modulesTable(run));
}

// The last row has all that the rows above it leave, so the column always adds up.
function linesTable({ graph: { operations, lines }, seconds }) {
  const figures = (ops, time) => [ops > 0 && ops.toLocaleString("en"), duration(Math.max(time, 0))];
  const cells = (row) => [
    [row.function, " ", row.where && h("code.quiet", null, row.where), row.source && h("p.reason.mono", null, row.source)],
    ...figures(row.operations, row.seconds),
  ];
  const rest = (shown) => {
    const [ops, time] = [operations - sum(shown, "operations"), seconds - sum(shown, "seconds")];
    return (ops > 0 || time > 0.0005) && ["Everything else", ...figures(ops, time)];
  };
  return h("div", { id: "graph-lines" }, table(["Line", ">Operations", ">Time"], lines, cells, 5, rest));
}

function modulesTable({ graph: { modules }, seconds }) {
  const depths = new Map();
  for (const { name, inside } of modules) depths.set(name, (depths.get(inside) ?? -1) + 1);
  const knowsSelf = modules.every((row) => row.self_seconds !== null);
  const cells = (row) => [
    h("span", { style: { marginLeft: `${depths.get(row.name)}em` } },
      row.name, depths.has(row.inside) && quiet(` inside ${row.inside}`)),
    String(row.instances), row.operations.toLocaleString("en"), duration(row.seconds),
    knowsSelf && duration(row.self_seconds),
  ];
  const rest = (shown) => knowsSelf &&
    ["Everything else", "", "", "", duration(Math.max(seconds - sum(shown, "self_seconds"), 0))];
  return h("div", { id: "graph-modules" },
    table(["Module class", ">Instances", ">Operations", ">Time", ">Self time"], modules, cells, 6, rest),
    h("p.quiet", null, "A class's operations and time include the modules in it. Its self time leaves out the listed ones."));
}

function kernelsSection(run) {
  const time = (seconds) => seconds > 0 && duration(seconds);
  return run.kernels.length > 0 && section("kernels", "Kernels", null,
    table(["Kernel", ">Compiling", ">Tuning", "Cache", "Chosen"], run.kernels, (kernel) => [
      h("code", null, kernel.name), time(kernel.compile_seconds), time(kernel.tune_seconds), kernel.cache,
      kernel.choice && h("code", null, kernel.choice),
    ]));
}

// A column whose heading starts with ">" holds figures. On a phone each cell shows its heading.
// `restOf` makes a last row from the items that are showing.
function table(headings, items, cellsOf, firstPage = 10, restOf = () => false) {
  const cell = (name, column, content) => h(headings[column].startsWith(">") ? `${name}.figure` : name,
    { "data-heading": headings[column].replace(">", "") }, content);
  const row = (cells) => cells && h("tr", null, cells.map((content, column) => cell("td", column, content)));
  const [body, foot] = [h("tbody"), h("tfoot.quiet")];
  const more = paged(body, items, firstPage, (item) => row(cellsOf(item)));
  const showRest = () => fill(foot, row(restOf(items.slice(0, body.children.length))));
  more.addEventListener("click", showRest);
  showRest();
  const head = h("tr", null, headings.map((text, column) => cell("th", column, text.replace(">", ""))));
  return [h(".scroller", null, h("table", null, h("thead", null, head), body, foot)), more];
}

function linesSection(run, id, title, headings, rows) {
  return rows.length > 0 && section(id, title, quiet(`By source line${run.severalRanks ? ", summed over ranks" : ""}`),
    table(["Line", ...headings, "Compiles"], rows, (row) => [
      mono(row.where || (row.line ? `line ${row.line}` : "unknown")),
      [prose(row.kind), h("p.reason.mono", null, row.reason.replace(`${row.kind}: `, ""))],
      duration(row.seconds),
      compileLinks(run, row.compiles, 4, row.compile_count),
    ]));
}

function cachesSection(run) {
  const results = ["hit", "miss", "bypass", "disabled"];
  const saved = run.cache_seconds_saved;
  const remark = `${saved > 0 ? `Hits saved ${duration(saved)}, by PyTorch's estimate.` : ""} ${run.cache_folder}`.trim();
  return run.caches.length > 0 && section("caches", "Caches", quiet(remark),
    table(["Cache", ">Hits", ">Misses", ">Bypasses", ">Disabled", "Missed in", "Why it was bypassed"], run.caches, (cache) => [
      cache.name,
      ...results.map((result) => String(cache.results[result] ?? 0)),
      cache.misses > 0 && compileLinks(run, cache.missed_in, 4, cache.misses),
      cache.bypass_reasons.slice(0, 5).map((reason) => h("p.reason.mono", null, reason)),
    ]));
}

function ranksSection(run) {
  if (!run.severalRanks) return null;
  const differences = h("ul", { id: "differences" });
  const more = paged(differences, run.rank_differences, 10, ([ranks, description]) =>
    h("li", null, h("b", null, ranks), `: ${description}`));
  const remark = run.rank_differences.length ? "The others wait for a rank that differs." : "All ranks compiled the same.";
  return section("ranks", "Ranks", quiet(remark), differences, more,
    table(["Rank", ">Compile time", ">Compiles", ">Recompiles", ">Graph breaks", ">Cache misses"], run.ranks,
      ({ rank, seconds, counts }) => [
        rankName(rank),
        duration(seconds),
        ...[counts.compiles, counts.recompiles, counts.graph_breaks, counts.cache_misses].map(String),
      ]));
}
