// Reads what data.py and span_table.py wrote, and names and colours it.

const DATA = JSON.parse(document.getElementById("data").textContent);
const [NAME, DEPTH, START, LENGTH, SELF, STAGE, ATTRIBUTES, EVENTS] = [0, 1, 2, 3, 4, 5, 6, 7];

// Each is readable on the light and the dark page, and always comes with its name.
const STAGE_COLOURS = new Map([
  ["dynamo", "#3f82e8"],
  ["guards", "#7cc7ee"],
  ["engine", "#5f6fb5"],
  ["aot_autograd", "#9a6ee0"],
  ["inductor", "#1fa587"],
  ["kernel_compile", "#ee9b30"],
  ["autotune", "#e06a9f"],
  ["cache", "#a9bd3c"],
  ["cudagraphs", "#b2714c"],
  ["wait", "#c9564b"],
  ["other", "#8f98a6"],
]);
const OUTCOME_TONES = new Map([["error", "bad"], ["interrupted", "bad"], ["fallback", "warn"], ["rejected", "warn"]]);

const stageColour = (stage) => STAGE_COLOURS.get(stage) ?? STAGE_COLOURS.get("other");
const swatch = (stage) => h("span.swatch", { style: { background: stageColour(stage) } });
const rankName = (rank) => (rank === null ? "no rank" : `rank ${rank}`);

const maskNote = (data) => JSON.stringify(data).includes(DATA.mask.text) && h("p.quiet", null, DATA.mask.note);

function attributesOf(pairs) {
  const attributes = new Map();
  for (let i = 0; i < pairs.length; i += 2) {
    attributes.set(DATA.strings[pairs[i]], DATA.strings[pairs[i + 1]]);
  }
  return attributes;
}

function openRun(number) {
  const run = DATA.runs[number];
  const severalRanks = run.rank_count > 1;
  const compiles = run.compiles.map((row, index) => ({
    ...row,
    index,
    end: row.start + row.spans[0][LENGTH] / 1e6,
    href: addressOf({ run: number, compile: index }),
    short: [row.id, severalRanks && rankName(row.rank)].filter(Boolean).join(", "),
    incoming: [],
  }));
  // Ids repeat after a reset and between processes, and some compiles have none.
  for (const alike of Map.groupBy(compiles, linkText).values()) {
    if (alike.length > 1) alike.forEach((compile, n) => (compile.short = `${compile.short} #${n + 1}`.trim()));
  }
  for (const compile of compiles) {
    for (const [kind, target] of Object.entries(compile.links)) {
      compiles[target].incoming.push([kind, compile]);
    }
  }
  const slowest = largest(compiles, (compile) => compile.seconds);
  return { ...run, number, severalRanks, compiles, slowest };
}

const linkText = (compile) => `${compile.label} ${compile.short}`.trim();

function largest(items, size) {
  return items.reduce((most, item) => (size(item) > size(most) ? item : most), items[0]);
}

// A pool thread's time is already that of the phase that waits for it.
const selfTime = (span) => (attributesOf(span[ATTRIBUTES]).has("pt2.phase.concurrent") ? 0 : span[SELF]);

function compileTags(compile) {
  return [
    compile.recompile_cause && tag(`recompile: ${compile.recompile_cause}`, "warn"),
    compile.late && tag("late", "warn"),
    compile.outcome !== "ok" && tag(compile.outcome, OUTCOME_TONES.get(compile.outcome)),
    compile.cache === "warm" && tag("cached", "good"),
  ];
}

// `total` also counts the compiles that the page has no link for.
function compileLinks(run, indexes, limit, total = indexes.length) {
  const link = (index) => h("a", { href: run.compiles[index].href }, linkText(run.compiles[index]));
  const first = indexes.length === limit + 1 ? indexes.length : limit;
  const [links, hidden] = [indexes.slice(0, first).map(link), indexes.slice(first)];
  const more = hidden.length > 0 && h("button", { type: "button", onclick: showAll }, `and ${hidden.length} more`);
  function showAll() {
    const added = hidden.map(link);
    more.replaceWith(...added);
    added[0].focus();
  }
  const leftOut = total - indexes.length;
  return h(".spread.links", null, links, more, leftOut > 0 && quiet(`${count(leftOut, "compile")}, left out`));
}

// Whether a span's bar is not its parent's own time: it ran on another thread, or stands for many.
const isAside = (attributes) =>
  ["pt2.phase.concurrent", "pt2.phase.folded", "pt2.kernel.step"].some((name) => attributes.has(name));
