// The page under examples/page. With PAGE_SCREENSHOTS set to a folder, this saves pictures there.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { init } from "isotensor";
import { launchChromium } from "./support/chromium.js";
import { digitsFile } from "./support/common.js";
import { serve } from "./support/server.js";

const [isolated, browser] = await Promise.all([serve(), launchChromium()]);
after(() => Promise.all([isolated.close(), browser.close()]));

const digitsBytes = (path) => readFileSync(digitsFile(path));
const model = digitsBytes("model.onnx");
const DESKTOP = { width: 1100, height: 790 };
const PHONE = { width: 360, height: 740 };

async function open(t, server = isolated, viewport = DESKTOP) {
  const page = await browser.newPage({ viewport });
  const uncaught = [];
  page.on("pageerror", (error) => uncaught.push(error));
  t.after(async () => {
    await page.close();
    assert.deepEqual(uncaught, []);
  });
  await page.goto(`${server.url}/examples/page/`);
  return page;
}

const shows = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

/** Points are in tenths of the pad. */
async function draw(page, points) {
  const { x, y, width } = await page.locator("#pad").boundingBox();
  for (const [index, [across, down]] of points.entries()) {
    await page.mouse.move(x + (across * width) / 10, y + (down * width) / 10);
    if (index === 0) await page.mouse.down();
  }
  await page.mouse.up();
}

const arc = (x, y, radius, from, to) =>
  Array.from({ length: 13 }, (_, i) => Math.PI * (from + ((to - from) * i) / 12)).map((angle) => [
    x + 1.2 * radius * Math.cos(angle),
    y + radius * Math.sin(angle),
  ]);
const THREE = [...arc(4.8, 3.2, 1.6, -0.85, 0.5), ...arc(4.8, 6.6, 1.8, -0.5, 0.85)];

/** `files` maps names to bytes. */
function drop(page, files) {
  const listed = Object.entries(files).map(([name, bytes]) => [name, bytes.toString("base64")]);
  return page.evaluate((listed) => {
    const dataTransfer = new DataTransfer();
    for (const [name, base64] of listed) {
      const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
      const type = name.endsWith(".png") ? "image/png" : "";
      dataTransfer.items.add(new File([bytes], name, { type }));
    }
    const event = new DragEvent("drop", { dataTransfer, bubbles: true });
    document.getElementById("drop").dispatchEvent(event);
  }, listed);
}

test("the scores follow the drawing", async (t) => {
  const page = await open(t);
  const stroke = (text) => text.split(" ").map((point) => [...point].map(Number));
  await draw(page, stroke("52 58"));
  await shows(page, "#verdict", "Read as 1");
  await page.click("#clear");
  await shows(page, "#scores li:nth-child(2)", /^10\.0%$/);
  await draw(page, stroke("11 31 24")); // small, and in a corner
  await shows(page, "#verdict", "Read as 7");
  await shows(page, "#scores .best", /^7/);
});

test("a dropped model shows its ports, its nodes and the hash that Node gets", async (t) => {
  const page = await open(t);
  await drop(page, { "model.onnx": model });
  await shows(page, "#status", "needs a file for image");
  await shows(page, "#inputs", /image.*f32 \[batch, 1, 28, 28\]/);
  await shows(page, "#outputs", /scores.*f32 \[batch, 10\]/);
  await shows(page, "#backend", "wasm");
  await shows(page, "#threads", /^\d+$/);

  using iso = await init({ arithmetic: await page.textContent("#arithmetic") });
  for (const digit of [4, 9]) {
    const sample = digitsBytes(`samples/${digit}.npy`);
    await drop(page, { "sample.npy": sample });
    const { outputs, nodes } = iso.decodeProgram(model).profile({ image: iso.decodeNpy(sample) });
    await shows(page, ".hash", createHash("sha256").update(outputs.scores.toList()).digest("hex"));
    const rows = await page.locator("#nodes tr").allInnerTexts();
    for (const row of rows) assert.match(row, /\t\d+\.\d+/);
    assert.deepEqual(
      rows.map((row) => row.split("\t")[0]),
      nodes.map((node) => node.operation),
    );
  }
});

test("an image is fitted to the input, even if it comes first", async (t) => {
  const page = await open(t);
  await draw(page, THREE);
  await drop(page, { "three.png": await page.locator("#pad").screenshot() });
  await shows(page, "#status", "ONNX");
  await page.setInputFiles("#files", { name: "model.onnx", mimeType: "", buffer: model });
  await shows(page, "#outputs", "index: [3]");
  const hash = await page.textContent(".hash");
  await page.selectOption("[name=scale]", "signed");
  await page.locator(".hash", { hasNotText: hash }).waitFor();
});

test("errors appear on the page, which then goes on working", async (t) => {
  const page = await open(t);
  for (const [files, message] of [
    [{ "cut.onnx": model.subarray(0, 999), "image.npy": digitsBytes("samples/1.npy") }, "cut.onnx"],
    [{ "notes.txt": Buffer.from("hello") }, "notes.txt is not"],
    [{ "a.onnx": model, "b.onnx": model }, "one ONNX file at a time"],
    [{ "model.onnx": model, "wrong.npy": digitsBytes("expected.npy") }, "[batch, 1, 28, 28]"],
    [{ "broken.png": Buffer.from("hello") }, "broken.png is not an image"],
  ]) {
    await drop(page, files);
    await shows(page, "#model-error", message);
  }
  await drop(page, { "7.npy": digitsBytes("samples/7.npy") });
  await shows(page, "#outputs", "index: [7]");
  assert.ok(await page.isHidden("#model-error"));
});

test("names from files stay text", async (t) => {
  const page = await open(t);
  const text = model.toString("latin1").replaceAll("image", "<img>").replaceAll("scores", "<img/>");
  await drop(page, { "<img>.onnx": Buffer.from(text, "latin1"), "<img>.npy": model });
  await shows(page, "#model-error", "<img>.npy");
  await drop(page, { "<img>.npy": digitsBytes("samples/7.npy") });
  await shows(page, "#status", "<img>.onnx ran");
  await shows(page, "#inputs strong", "<img>");
  await shows(page, "#outputs strong", "<img/>");
  assert.equal(await page.locator("img").count(), 0);
});

test("without isolation it runs on one thread, and says why", async (t) => {
  const server = await serve({ headers: {} });
  t.after(server.close);
  const page = await open(t, server);
  await shows(page, "#threads", /^1$/);
  await shows(page, "#fallbacks", "isolated");
  await page.click("#example");
  await shows(page, "#outputs", "index: [7]");
});

test("a library that is not built is reported", async (t) => {
  const routes = { "/dist/index.js": (_, response) => response.writeHead(404).end() };
  const server = await serve({ routes });
  t.after(server.close);
  await shows(await open(t, server), "#engine-error", "make serve");
});

for (const [name, viewport] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  test(`it fits the width of a ${name}`, async (t) => {
    const page = await open(t, isolated, viewport);
    await draw(page, THREE);
    await shows(page, "#verdict", "Read as 3");
    await page.click("#example");
    await shows(page, "#status", " ran ");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
    const folder = process.env.PAGE_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
  });
}

test("the page learns a visitor's own digit, and downloads training only then", async (t) => {
  const page = await open(t);
  await draw(page, THREE);
  await shows(page, "#verdict strong", "3");
  assert.ok(!isolated.requests.includes("/dist/train.js"));
  await page.locator("#teach button", { hasText: "7" }).click();
  await shows(page, "#taught", "1 of your drawings");
  await shows(page, "#verdict strong", "7");
  await page.click("#clear");
  await draw(page, arc(5, 5, 2.5, 0, 2));
  await shows(page, "#verdict strong", "0");
});
