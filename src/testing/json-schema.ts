import * as z from "zod";
import { DRAFT, fromZod } from "../workflow/json-schema.ts";
import { caseSchema } from "./test-schema.ts";

/** For editors. `rostrum test` also checks the names of steps, agents and variables. */
export function testFileJsonSchema(): Readonly<Record<string, unknown>> {
  return { $schema: DRAFT, title: "Rostrum workflow tests", ...fromZod(z.array(caseSchema).min(1)) };
}
