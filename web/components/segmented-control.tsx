import type { JSX } from "preact";

interface ChoiceProps<T> {
  readonly label: string;
  readonly value: T;
  readonly options: readonly (readonly [T, string])[];
  onChange(value: NoInfer<T>): void;
}

export function SegmentedControl<T extends string | number>({
  label,
  value,
  options,
  onChange,
}: ChoiceProps<T>): JSX.Element {
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map(([option, name]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {name}
        </button>
      ))}
    </fieldset>
  );
}
