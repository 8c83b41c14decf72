// The program that sums up a period of a store for the daemon, which would otherwise stand still for as long.
// Its arguments are the store's file, `report` or `spend`, and the period's start and end. It prints JSON.
import { messageOf } from "../model/error.ts";
import { Database } from "./database.ts";
import { ReportQueries } from "./report-queries.ts";

const BUSY_TIMEOUT_MS = 5000;

const [file = "", kind, since, now] = process.argv.slice(2);
try {
  const reports = new ReportQueries(new Database(file, BUSY_TIMEOUT_MS));
  const summary = kind === "report" ? reports.report(Number(since), Number(now)) : reports.hourlySpend(Number(since));
  process.stdout.write(JSON.stringify(summary));
} catch (error) {
  process.stderr.write(messageOf(error));
  process.exitCode = 1;
}
