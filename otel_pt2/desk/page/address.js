// The address holds the reader's whole place, so that Back and a copied link lead to it.
// Its parts are run, compile, phase, filter, order, and `at`: the section in view.

function addressOf(place) {
  const parts = Object.entries(place).filter(([, value]) => value !== undefined && value !== "");
  return `#${new URLSearchParams(parts)}`;
}

function placeInAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const number = (name) => (/^\d+$/.test(parts.get(name)) ? Number(parts.get(name)) : undefined);
  return {
    run: number("run"),
    compile: number("compile"),
    phase: number("phase"),
    filter: parts.get("filter") ?? "",
    order: parts.get("order") === "seconds" ? "seconds" : "",
    at: parts.get("at") ?? undefined,
  };
}

// Its address follows the open compile: see `pointSectionLinks`.
const sectionLink = (id, ...children) => h("a", { "data-at": id }, children);

function pointSectionLinks(place) {
  for (const link of document.querySelectorAll("a[data-at]")) {
    link.href = addressOf({ ...place, at: link.dataset.at });
  }
}
