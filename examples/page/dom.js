export const byId = (id) => document.getElementById(id);

/** Children that are strings become text, so nothing from a file is ever read as markup. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function bar(share) {
  const element = make("span", { className: "bar" });
  element.style.setProperty("--share", share);
  return element;
}

/** Shows the text in a paragraph, or hides the paragraph when there is none. */
export function tell(id, text = "") {
  Object.assign(byId(id), { textContent: text, hidden: !text });
}
