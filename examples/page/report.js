// Shows a model's inputs and outputs, and what a run gave.
import { bar, byId, make } from "./dom.js";

const list = (values) => `[${values.join(", ")}]`;
const detail = (...children) => make("p", { className: "detail" }, ...children);

function portRow({ name, dtype, shape, dimNames }, ...more) {
  const extents = shape?.map((extent, axis) => (extent < 0 ? (dimNames[axis] ?? "?") : extent));
  const form = make("code", {}, `${dtype} ${extents ? list(extents) : "of any shape"}`);
  return make("li", {}, make("strong", {}, name), form, ...more);
}

function inputRow(port, file, onChoose) {
  const picker = make("input", { type: "file", accept: ".npy,image/*", hidden: true });
  picker.onchange = () => picker.files[0] && onChoose(port.name, picker.files[0]);
  const button = make("button", { onclick: () => picker.click() }, file?.name ?? "Choose a file");
  return portRow(port, picker, button);
}

export function clearReport() {
  for (const id of ["model", "profile", "image-options"]) byId(id).hidden = true;
}

export function showPorts({ inputs, outputs }, chosen, onChoose) {
  const rows = inputs.map((port) => inputRow(port, chosen.get(port.name), onChoose));
  byId("inputs").replaceChildren(...rows);
  byId("outputs").replaceChildren(...outputs.map((port) => portRow(port)));
  byId("model").hidden = false;
  byId("profile").hidden = true;
}

function outputRow(port, { shape, largest, hash }) {
  const brief = (value) => (typeof value === "bigint" ? value : value.toPrecision(3));
  const values = largest.map(({ index, value }) =>
    make("span", {}, `[${index}] = ${brief(value)}`),
  );
  return portRow(
    { ...port, shape },
    detail("Largest, by flat index: ", make("code", {}, ...values)),
    detail("SHA-256: ", make("code", { className: "hash" }, hash)),
  );
}

export function showRun(model, { outputs, nodes }) {
  byId("outputs").replaceChildren(...model.outputs.map((port, i) => outputRow(port, outputs[i])));
  const total = nodes.reduce((sum, node) => sum + node.milliseconds, 0);
  const rows = document.createDocumentFragment();
  for (const { operation, shape, milliseconds } of nodes) {
    const cells = [
      make("td", {}, operation),
      make("td", {}, list(shape)),
      make("td", { className: "number" }, milliseconds.toFixed(3)),
      make("td", {}, bar(total ? milliseconds / total : 0)),
    ];
    rows.append(make("tr", {}, ...cells));
  }
  byId("nodes").replaceChildren(rows);
  byId("profile").hidden = false;
}
