// Reads the two TypeScript lists from which the module's exports and the wrappers are derived.
import { readFileSync } from "node:fs";
import ts from "typescript";

export const snakeCase = (name) => name.replace(/[A-Z]/g, "_$&").toLowerCase();

/** The methods of every interface in a file, as `{ owner, method }`. */
function methodsIn(path) {
  const text = readFileSync(new URL(path, import.meta.url), "utf8");
  return ts
    .createSourceFile(path, text, ts.ScriptTarget.Latest, true)
    .statements.filter(ts.isInterfaceDeclaration)
    .flatMap(({ name, members }) => members.map((method) => ({ owner: name.text, method })));
}

/** bindings/operations.ts as the `Signature`s of bindings/call.ts. */
export function signatures() {
  return methodsIn("../../bindings/operations.ts").map(({ owner, method }) => ({
    name: method.name.text,
    symbol: `iso_${snakeCase(method.name.text)}`,
    isMethod: owner === "Operations",
    parameters: method.parameters.map(({ name, type, questionToken }) => [
      name.text,
      type.getText().replace(/\bAny/, "") + (questionToken ? "?" : ""),
    ]),
  }));
}

export function exportNames() {
  const plain = methodsIn("../exports.ts").map(({ method }) => method.name.text);
  return [...new Set([...plain, ...signatures().map(({ symbol }) => symbol)])];
}
