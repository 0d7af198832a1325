// Builds elements. Strings only ever become text nodes, so the job's text stays text.

function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

function section(id, title, remark, ...children) {
  const heading = h(".spread", null, h("h2", { id: `${id}-title` }, title), remark);
  return h("section", { id, tabindex: -1, "aria-labelledby": `${id}-title` }, heading, children);
}

const quiet = (text) => text && h("span.quiet", null, text);
const mono = (text) => text && h("span.mono", null, text);
// PyTorch's messages put code in backticks.
const prose = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", null, part) : part));
const tag = (text, tone = "quiet") => text && h(`span.tag.${tone}`, null, text);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
const percent = (share) => `${100 * (share || 0)}%`;

function duration(seconds) {
  if (seconds < 0.00995) return seconds < 0.00005 ? "0 ms" : `${(seconds * 1000).toFixed(1)} ms`;
  if (seconds < 0.9995) return `${(seconds * 1000).toFixed(0)} ms`;
  return seconds < 99.95 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds).toLocaleString("en")} s`;
}

// Appends `items` to `list` a page at a time. Returns the button that shows the next page.
function paged(list, items, firstPage, render) {
  let shown = 0;
  const button = h("button.more", { type: "button" });
  function show(more) {
    const added = items.slice(shown, (shown += more)).map(render);
    list.append(...added);
    button.hidden = shown >= items.length;
    button.textContent = `Show more (${(items.length - shown).toLocaleString("en")})`;
    return added;
  }
  button.addEventListener("click", () => { // the button may go, and reading goes on at the first new item
    const [first] = show(100);
    first.tabIndex = -1;
    first.focus();
  });
  show(firstPage);
  return button;
}
