// A list with one chosen row, which holds elements only for the rows in view.

class Rows {
  constructor({ id, role, label, rowHeight, render, onChoose }) {
    Object.assign(this, { rowHeight, render, onChoose, items: [], chosen: null });
    this.body = h("div", { role: "presentation" });
    this.element = h(".rows", { id, role, "aria-label": label, tabindex: 0 }, this.body);
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.move(event));
    this.element.addEventListener("click", (event) => {
      const item = this.itemAt(event);
      if (item && item !== this.chosen) this.onChoose(item);
    });
  }

  itemAt(event) {
    const top = this.body.getBoundingClientRect().top;
    return this.items[Math.floor((event.clientY - top) / this.rowHeight)];
  }

  show(items) {
    this.items = items;
    this.body.style.height = `${items.length * this.rowHeight}px`;
    this.draw();
  }

  choose(item) {
    this.chosen = item;
    const top = this.items.indexOf(item) * this.rowHeight;
    const { scrollTop, clientHeight } = this.element;
    if (top >= 0) this.element.scrollTop = clamp(scrollTop, top + this.rowHeight - clientHeight, top);
    this.draw();
  }

  move(event) {
    const page = Math.floor(this.element.clientHeight / this.rowHeight);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -1e9, End: 1e9 };
    if (!(event.key in steps) || !this.items.length) return;
    event.preventDefault();
    const index = this.items.indexOf(this.chosen) + steps[event.key];
    this.onChoose(this.items[clamp(index, 0, this.items.length - 1)]);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / this.rowHeight) - 5);
    this.element.removeAttribute("aria-activedescendant");
    const rows = this.items.slice(first, first + 40).map((item, offset) => {
      const row = this.render(item);
      row.id = `${this.element.id}-${first + offset}`;
      row.style.top = `${(first + offset) * this.rowHeight}px`;
      row.style.height = `${this.rowHeight}px`;
      row.setAttribute("aria-selected", item === this.chosen);
      if (item === this.chosen) this.element.setAttribute("aria-activedescendant", row.id);
      return row;
    });
    fill(this.body, rows);
  }
}
