import { useState } from "preact/hooks";

const unfolded = new Set<string>();

/** Whether the reader has unfolded something. With an `id`, that is still so after a visit to another view. */
export function useUnfolded(id: string | undefined): [open: boolean, setOpen: (open: boolean) => void] {
  const [open, setOpen] = useState(id !== undefined && unfolded.has(id));
  const set = (next: boolean): void => {
    setOpen(next);
    if (id === undefined) return;
    if (next) unfolded.add(id);
    else unfolded.delete(id);
  };
  return [open, set];
}
