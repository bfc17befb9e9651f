// The report page, which shows the saved journal that is embedded in it.

import { byId, say } from "./dom.js";
import { showView } from "./view.js";

const journal = JSON.parse(byId("data").textContent);
showView(journal, "Saved journal", true);
say(byId("status"), `Saved by htpsim ${journal.htpsim}`);
