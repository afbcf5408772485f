/** The console. It uses only what `dormer/client`, `dormer/operator` and `dormer/react` export. */
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./shell/app.js";
import { applyStoredTheme } from "./shell/theme.js";

applyStoredTheme();
createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
