// Light or dark: the system's, until the reader chooses. The choice is kept for the next page.

function setUpTheme(onChange) {
  const key = "otel-pt2-theme";
  const button = document.getElementById("theme");
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : prefersDark.matches);
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch { // a sandboxed frame may not touch it
      return null;
    }
  };
  function changed() {
    button.textContent = isDark() ? "Light" : "Dark";
    onChange();
  }
  button.addEventListener("click", () => {
    dataset.theme = isDark() ? "light" : "dark";
    withStorage((storage) => storage.setItem(key, dataset.theme));
    changed();
  });
  prefersDark.addEventListener("change", changed);
  dataset.theme = withStorage((storage) => storage.getItem(key)) ?? "";
  changed();
}
