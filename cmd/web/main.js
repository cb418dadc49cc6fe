import { startRouter } from "./lib/router.js";
import { startSession } from "./lib/session.js";
import { h, render } from "./lib/view.js";
import { App } from "./shell/app.js";

startRouter();
startSession();
render(h(App), /** @type {HTMLElement} */ (document.getElementById("app")));
