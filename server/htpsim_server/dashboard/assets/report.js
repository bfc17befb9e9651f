// A saved journal, whose data is in the page.

import { byId, say } from "./dom.js";
import { showView } from "./view.js";

const journal = JSON.parse(byId("data").textContent);
showView(journal, "Saved journal", true);
say(byId("status"), `Saved by htpsim ${journal.htpsim}`);
