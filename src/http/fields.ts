// Schemas for the fields of a service's answers.
import * as z from "zod";

/** The first thing that a schema refused, as one line. */
export function describeZodError({ issues: [first] }: z.ZodError): string {
  return first?.path.length ? `\`${first.path.join(".")}\`: ${first.message}` : (first?.message ?? "");
}

/** A text field of a reply that must be present and not blank. */
export const requiredText = z.string().regex(/\S/, "must not be blank");

/** A field that is null when it is absent or unusable. */
export function optional<T>(schema: z.ZodType<T>): z.ZodType<T | null> {
  return schema.nullable().default(null).catch(null);
}

/** A list in which an unusable entry is null. */
export function lenientList<T>(schema: z.ZodType<T>): z.ZodType<(T | null)[]> {
  return z.array(optional(schema)).catch([]);
}

export const optionalText = optional(z.string());

/** An ISO time in any zone, as epoch milliseconds. */
export const timeSchema = z.iso.datetime({ offset: true }).transform(Date.parse);
