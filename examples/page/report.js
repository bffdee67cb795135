// Shows a model's inputs and outputs, and what a run gave. A row lasts as long as its model, so
// that a control in it keeps the keyboard's focus.
import { bar, byId, make } from "./dom.js";
import { imageForm, takesImages } from "./image_settings.js";
import { isImage, labelOf } from "./matching.js";

const list = (values) => `[${values.join(", ")}]`;
const detail = (...children) => make("p", { className: "detail" }, ...children);
const numbers = (texts) =>
  make("code", {}, ...texts.flatMap((text) => [make("span", {}, text), " "]));
const brief = (value) =>
  typeof value === "bigint" || (Number.isInteger(value) && Math.abs(value) < 1e9)
    ? `${value}`
    : value.toPrecision(4);

let outputRows = [];

function typeOf({ declaredDtype, shape, dimNames }) {
  const extents = shape?.map((extent, axis) => (extent < 0 ? (dimNames[axis] ?? "?") : extent));
  return `${declaredDtype} ${extents ? list(extents) : "of any shape"}`;
}

/** Points a link at a file, or hides it. */
function offerDownload(link, blob) {
  URL.revokeObjectURL(link.href);
  link.hidden = !blob;
  if (blob) link.href = URL.createObjectURL(blob);
}

function inputRow(port, model, { onChoose, onChange }) {
  const picker = make("input", { type: "file", accept: ".npy,.npz,image/*", hidden: true });
  picker.onchange = () => {
    if (picker.files[0]) onChoose(port, picker.files[0]);
    picker.value = "";
  };
  const button = make("button", { type: "button", onclick: () => picker.click() });
  const canvas = make("canvas", { role: "img", ariaLabel: "The image as the model sees it" });
  const caption = make("figcaption", {});
  const figure = make("figure", {}, canvas, caption);
  const settings = takesImages(port) ? imageForm(port, model, onChange) : undefined;
  const picture = make("div", { className: "picture" }, figure, settings?.form ?? "");
  const title = [make("strong", {}, port.name), make("code", {}, typeOf(port))];
  return {
    element: make("li", {}, ...title, picker, button, picture),
    readSettings: settings?.read,
    showOffer(offer) {
      button.textContent = offer ? labelOf(offer) : "Choose a file";
      picture.hidden = !offer || !isImage(offer.file);
      figure.classList.add("outdated");
    },
    showPreview({ image: { data, width, height }, shape, least, most }) {
      Object.assign(canvas, { width, height });
      canvas.getContext("2d").putImageData(new ImageData(data, width, height), 0, 0);
      caption.textContent = `The model gets\n${list(shape)},\n${brief(least)} to ${brief(most)}.`;
      figure.classList.remove("outdated");
    },
  };
}

function describeValues({ count, first, largest, least, mean, nans, infinities, hash }) {
  const faults = [nans && `${nans} NaN`, infinities && `${infinities} infinite`].filter(Boolean);
  const ranked = largest.map(({ index, value }) => `[${index}] = ${brief(value)}`);
  const title =
    first.length < count ? `The first ${first.length} of ${count} values` : "All values";
  return [
    faults.length &&
      make("p", { className: "error" }, `Of ${count} values, ${faults.join(" and ")}.`),
    ranked.length && detail("Largest, by flat index: ", numbers(ranked)),
    ranked.length && detail("Least ", numbers([brief(least)]), "Mean ", numbers([brief(mean)])),
    count &&
      make(
        "details",
        { className: "detail", open: count <= 16 },
        make("summary", {}, title),
        numbers(first.map(brief)),
      ),
    detail("SHA-256: ", make("code", { className: "hash" }, hash)),
  ].filter(Boolean);
}

function outputRow(port) {
  const type = make("code", {});
  const link = make("a", { className: "button", download: `${port.name}.npy` }, "Save .npy");
  const values = make("div", { className: "values" });
  function show(output) {
    type.textContent = output ? `${port.dtype} ${list(output.shape)}` : typeOf(port);
    offerDownload(link, output?.file);
    values.replaceChildren(...(output ? describeValues(output) : []));
  }
  show();
  return { element: make("li", {}, make("strong", {}, port.name), type, link, values), show };
}

export function clearRun() {
  for (const row of outputRows) row.show();
  offerDownload(byId("save-all"));
  byId("results").hidden = true;
}

export function hideModel() {
  clearRun();
  byId("model").hidden = true;
}

/** Gives the inputs' rows by name. */
export function showModel(model, handlers) {
  const inputRows = new Map(
    model.inputs.map((port) => [port.name, inputRow(port, model, handlers)]),
  );
  outputRows = model.outputs.map(outputRow);
  byId("inputs").replaceChildren(...Array.from(inputRows.values(), (row) => row.element));
  byId("outputs").replaceChildren(...outputRows.map((row) => row.element));
  byId("model").hidden = false;
  return inputRows;
}

export function showRun({ outputs, archive, nodes }) {
  outputRows.forEach((row, i) => row.show(outputs[i]));
  offerDownload(byId("save-all"), outputs.length > 1 ? archive : undefined);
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
  byId("results").hidden = false;
}
