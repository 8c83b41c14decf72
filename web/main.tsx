import { render } from "preact";
import { App } from "./app.tsx";
import { watchConnection } from "./connection.ts";
import { keepPlaces } from "./history.ts";
import "./styles/base.css";
import "./styles/components.css";
import "./styles/text.css";
import "./styles/code.css";
import "./styles/board.css";
import "./styles/issue.css";
import "./styles/changes.css";
import "./styles/timeline.css";
import "./styles/transcript.css";
import "./styles/workflow.css";
import "./styles/spend.css";

keepPlaces();
await watchConnection();
render(<App />, document.body.appendChild(document.createElement("div")));
