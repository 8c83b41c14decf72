import { render } from "preact";
import { openEventStream, saveToken } from "./api.ts";
import { App } from "./app.tsx";
import { keepPlaces } from "./history.ts";
import "./styles/base.css";
import "./styles/components.css";
import "./styles/text.css";
import "./styles/code.css";
import "./styles/board.css";
import "./styles/issue.css";
import "./styles/changes.css";
import "./styles/timeline.css";
import "./styles/workflow.css";
import "./styles/spend.css";

keepPlaces();
saveToken();
openEventStream();
render(<App />, document.body.appendChild(document.createElement("div")));
