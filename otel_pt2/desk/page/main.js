// Shows the place that the address names.

const report = document.getElementById("report");
const runChooser = document.getElementById("run");
const notes = () => DATA.notes.map((note) => h("p.quiet", null, `Note: ${note}`));
let shown = null;

function showRun(number) {
  const run = openRun(number);
  const timeline = run.compiles.length > 0 && new Timeline(run, (compile) => {
    location.hash = compile.href;
    follow();
  });
  const browser = timeline && new CompileBrowser(run, () => {
    // Another compile is a step that Back undoes. A phase, a filter or an order is not.
    const isStep = browser.compile !== shown.compile;
    history[isStep ? "pushState" : "replaceState"](null, "", addressOf(openPlace()));
    placeChanged();
  });
  fill(report, DATA.mask.warning && h("p.warn", { id: "unmasked" }, DATA.mask.warning),
    headline(run), run.failure && h("p.warn", { id: "failure" }, run.failure),
    run.partial && h("p.warn", { id: "partial" }, prose(run.partial)),
    run.busy && h("p.warn", { id: "busy" }, run.busy), leftOut(run), notes(),
    findingsSection(run),
    ranksSection(run),
    timeline && h(".pair", null, graphSection(run), stagesSection(run)),
    timeline.element,
    browser.element,
    kernelsSection(run),
    linesSection(run, "graph-breaks", "Graph breaks", ["Kind", ">Tracing thrown away"], run.graph_breaks),
    linesSection(run, "recompiles", "Recompiles", ["Cause and failed guard", ">Time"], run.recompiles),
    cachesSection(run),
    maskNote(DATA.strings));
  fill(document.getElementById("contents"), [...report.querySelectorAll("section")].map((part) =>
    sectionLink(part.id, MENU_NAMES.get(part.id) ?? part.querySelector("h2").textContent)));
  document.title = `${run.name ?? "Compile report"} · otel-pt2`;
  runChooser.value = number;
  shown = { run, timeline, browser };
}

const openPlace = () => ({ run: shown.run.number, ...(shown.browser && shown.browser.place) });

function placeChanged() {
  shown.compile = shown.browser?.compile;
  if (shown.timeline) shown.timeline.mark(shown.browser.compile);
  pointSectionLinks(openPlace());
}

// What the address leaves out is as on a fresh page, whatever was open before.
function follow() {
  const place = placeInAddress();
  const number = DATA.runs[place.run] ? place.run : DATA.runs.length - 1;
  if (number !== shown?.run.number) {
    showRun(number);
    window.scrollTo(0, 0);
  }
  const { run, browser } = shown;
  const named = run.compiles[place.compile];
  if (browser) browser.show(named ?? run.slowest, place);
  placeChanged();
  if (place.at) {
    const part = document.getElementById(place.at);
    part?.scrollIntoView();
    part?.focus({ preventScroll: true });
  } else if (named) {
    browser.element.scrollIntoView();
    browser.waterfall.rows.element.focus({ preventScroll: true });
  }
}

setUpTheme(() => shown?.timeline && shown.timeline.draw());

if (DATA.runs.length) {
  runChooser.hidden = DATA.runs.length < 2;
  fill(runChooser, DATA.runs.map(({ name, started }, number) =>
    h("option", { value: number }, `Run ${number + 1}: ${name ?? ""} ${started}`)));
  runChooser.addEventListener("change", () => (location.hash = addressOf({ run: runChooser.value })));
  window.addEventListener("hashchange", follow);
  // A link to the address that is already showing fires no hashchange.
  document.addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && follow());
  follow();
} else {
  fill(report, h("h1", null, "No compile was found"), notes());
}
