// A scope holds every variable and every step's output, of which a template names a few. These views cost only what is read.
import type { Scope } from "./scope.ts";

/** An object whose fields are made by `read`, each when it is first asked for. A field that is undefined is absent. */
export function lazyMap(keys: () => string[], read: (key: string) => unknown): Scope {
  const withField = (made: Scope, key: string | symbol): Scope => {
    const value = typeof key === "string" && !Object.hasOwn(made, key) ? read(key) : undefined;
    if (value === undefined) return made;
    // Assigning would mistake a field named `__proto__` for the prototype.
    return Object.defineProperty(made, key, { value, enumerable: true, writable: true, configurable: true });
  };
  return new Proxy<Scope>(
    {},
    {
      get: (made, key) => Reflect.get(withField(made, key), key),
      has: (made, key) => Reflect.has(withField(made, key), key),
      getOwnPropertyDescriptor: (made, key) => Reflect.getOwnPropertyDescriptor(withField(made, key), key),
      ownKeys: keys,
    },
  );
}

/** As `{ ...map, ...replaced }`, without a copy. */
export function overlay(map: object, replaced: Scope): Scope {
  return lazyMap(
    () => [...new Set([...Object.keys(map), ...Object.keys(replaced)])],
    (key) => ownField(Object.hasOwn(replaced, key) ? replaced : map, key),
  );
}

/** A field that spreading `map` would copy, and so nothing that is inherited. */
export function ownField(map: object, key: string): unknown {
  return Object.prototype.propertyIsEnumerable.call(map, key) ? Reflect.get(map, key) : undefined;
}
