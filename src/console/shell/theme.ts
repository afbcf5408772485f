/** The theme is the system's until one is chosen. */
const THEME = "dormer.theme";

export function applyStoredTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

export function toggleTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (chosen === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, chosen);
  applyStoredTheme();
}
