// The stretch of time on show, in seconds, with its axis and the ways to zoom and pan it.

const SHORTEST_VIEW = 1e-5;

class Viewport {
  constructor(name, onChange) {
    Object.assign(this, { onChange, total: 1, from: 0, length: 1 });
    this.axis = h(".axis", { "aria-hidden": true });
    const button = (text, label, onclick) =>
      h("button", { type: "button", "aria-label": `${label} ${name}`, title: label, onclick }, text);
    this.buttons = h(".zoom.push", null,
      button("−", "Zoom out", () => this.zoom(2)),
      button("+", "Zoom in", () => this.zoom(0.5)),
      button("Fit", "Fit", () => this.show(0, this.total)));
    new ResizeObserver(() => this.show(this.from, this.length)).observe(this.axis);
  }

  reset(total) {
    this.total = Math.max(total, SHORTEST_VIEW);
    this.show(0, this.total);
  }

  share(time) {
    return (time - this.from) / this.length;
  }

  shareAt(event) {
    const { left, width } = this.axis.getBoundingClientRect();
    return (event.clientX - left) / width;
  }

  zoom(factor, around = 0.5) {
    const length = clamp(this.length * factor, SHORTEST_VIEW, this.total);
    this.show(this.from + (this.length - length) * around, length);
  }

  show(from, length) {
    this.length = clamp(length, SHORTEST_VIEW, this.total);
    this.from = clamp(from, 0, this.total - this.length);
    this.drawAxis();
    this.onChange();
  }

  drawAxis() {
    const rough = this.length / Math.max(2, this.axis.clientWidth / 70);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    const [scale, unit] = this.from + this.length < 1 ? [1000, "ms"] : [1, "s"];
    const digits = Math.max(0, -Math.floor(Math.log10(step * scale) + 1e-9));
    const room = 1 - 40 / this.axis.clientWidth;
    const ticks = [];
    for (let n = Math.ceil(this.from / step); this.share(n * step) < room; n++) {
      const style = { left: percent(this.share(n * step)) };
      ticks.push(h("span", { style }, `${(n * step * scale).toFixed(digits)} ${unit}`));
    }
    fill(this.axis, ticks);
  }

  listenTo(element) {
    element.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // a bare wheel scrolls the page
      event.preventDefault();
      this.zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), clamp(this.shareAt(event), 0, 1));
    }, { passive: false });
    element.addEventListener("keydown", (event) => this.press(event));
    element.addEventListener("pointerdown", (event) => this.drag(event, element));
  }

  press(event) {
    const pan = (share) => this.show(this.from + share * this.length, this.length);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "+" || event.key === "=") this.zoom(0.5);
    else if (event.key === "-") this.zoom(2);
    else if (event.key === "0") this.show(0, this.total);
    else if (event.shiftKey && event.key === "ArrowLeft") pan(-0.25);
    else if (event.shiftKey && event.key === "ArrowRight") pan(0.25);
    else return;
    event.preventDefault();
  }

  drag(down, element) {
    const [from, grabbed] = [this.from, this.shareAt(down)];
    if (down.button !== 0 || grabbed < 0 || grabbed > 1) return;
    const dragging = new AbortController();
    const { signal } = dragging;
    let moved = false;
    window.addEventListener("pointermove", (event) => {
      moved ||= Math.abs(event.clientX - down.clientX) > 4;
      if (moved) this.show(from + (grabbed - this.shareAt(event)) * this.length, this.length);
    }, { signal });
    element.addEventListener("click", (event) => moved && event.stopImmediatePropagation(), {
      signal,
      capture: true,
    });
    for (const end of ["pointerup", "pointercancel"]) {
      window.addEventListener(end, () => setTimeout(() => dragging.abort()), { signal });
    }
  }
}
