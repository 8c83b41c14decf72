// Preloaded, it leaves the process's own CPU time and peak memory in `usage.json`.
const { writeFileSync } = require("node:fs");

process.on("exit", () => writeFileSync("usage.json", JSON.stringify(process.resourceUsage())));
