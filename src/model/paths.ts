// Paths as text. Nothing here looks at the disk, so links are not followed.
import { resolve } from "node:path";

/** Whether `path` is `folder` or lies in it. Both are normalized. */
export function isWithin(path: string, folder: string): boolean {
  return (
    path.startsWith(folder) && (path.length === folder.length || folder.endsWith("/") || path[folder.length] === "/")
  );
}

/** The full path that a setting stands for. It starts from `dir`, or with `~` from `home`. */
export function resolveSetting(written: string, dir: string, home: string): string {
  return resolve(
    dir,
    written.replace(/^~(?=\/|$)/, () => home),
  );
}
