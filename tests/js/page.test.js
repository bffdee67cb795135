// The page under examples/page. With PAGE_SCREENSHOTS set to a folder, this saves pictures there.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { init } from "isotensor";
import sharp from "sharp";
import { sha256 } from "../../examples/page/sha256.js";
import { root, run, scratchFolder } from "../outside/support.js";
import { launchChromium } from "./support/chromium.js";
import { digitsFile } from "./support/common.js";
import { serve } from "./support/server.js";

// Under this name the test's own server is no secure context, as if it were another machine.
const ELSEWHERE = "elsewhere.test";
const [isolated, browser] = await Promise.all([
  serve(),
  launchChromium(`--host-resolver-rules=MAP ${ELSEWHERE} 127.0.0.1`, "--no-proxy-server"),
]);
after(() => Promise.all([isolated.close(), browser.close()]));

const digitsBytes = (path) => readFileSync(digitsFile(path));
const model = digitsBytes("model.onnx");
const folder = scratchFolder();
const writer = join(root, "tests/js/write_page_models.py");
run("python", ["-B", writer, digitsFile("model.onnx")], { cwd: folder });
const made = (...names) =>
  Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name))]));
const png = (width, bytes) =>
  sharp(Buffer.from(bytes), { raw: { width, height: bytes.length / 3 / width, channels: 3 } })
    .png()
    .toBuffer();
const DESKTOP = { width: 1100, height: 790 };
const PHONE = { width: 360, height: 740 };

async function open(t, server = isolated, viewport = DESKTOP) {
  const page = await browser.newPage({ viewport, hasTouch: viewport === PHONE });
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

/** A drop from the file system, which alone can hold folders. */
async function dropPaths(page, ...files) {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files, dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"])
    await session.send("Input.dispatchDragEvent", { type, x: 700, y: 200, data });
}

async function download(page, link) {
  const [file] = await Promise.all([page.waitForEvent("download"), link.click()]);
  return [file.suggestedFilename(), readFileSync(await file.path())];
}

const showsValues = (page, text) => shows(page, "#outputs details code", new RegExp(`^${text} $`));
const focused = (page) => page.evaluate(() => document.activeElement.textContent);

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
  await page.selectOption("[name=range]", "signed");
  await page.locator(".hash", { hasNotText: hash }).waitFor();
});

test("a photograph is shrunk for open sides, and shown as the model sees it", async (t) => {
  const page = await open(t);
  const create = { width: 4000, height: 3000, channels: 3, background: "#ff3300" };
  await drop(page, { ...made("open.onnx"), "photo.png": await sharp({ create }).png().toBuffer() });
  await shows(page, "figcaption", "[1, 3, 224, 224]");
  await shows(page, "#outputs details", /1(\.000)? 0\.2000 0/);
  const seen = await page.$eval("figure canvas", (canvas) => [
    canvas.width,
    ...canvas.getContext("2d").getImageData(9, 9, 1, 1).data,
  ]);
  assert.deepEqual(seen, [224, 255, 51, 0, 255]);

  await page.fill("[name=width]", "99999");
  await page.keyboard.press("Tab");
  await shows(page, "#model-error", "width must be a whole number from 1 to 4096");
  await page.fill("[name=width]", "32");
  await page.keyboard.press("Tab");
  await shows(page, "figcaption", "[1, 3, 224, 32]");
  await page.selectOption("[name=normalisation]", "imagenet");
  const expected = [(1 - 0.485) / 0.229, (0.2 - 0.456) / 0.224, -0.406 / 0.225];
  await showsValues(page, expected.map((value) => value.toPrecision(4)).join(" "));
  assert.equal(await page.evaluate(() => document.activeElement.name), "height");
});

test("a model's type and metadata decide the range, layout and colours", async (t) => {
  const page = await open(t);
  const image = await png(2, [255, 1, 2, 3, 128, 254]);
  await drop(page, { ...made("bytes.onnx"), "image.png": image });
  await shows(page, "figcaption", "[1, 1, 2, 3]");
  await showsValues(page, "255 1 2 3 128 254");
  await drop(page, { ...made("described.onnx"), "image.png": image });
  const exactly = (bytes) => bytes.map((byte) => `${byte}(\\.0+)?`).join(" ");
  await showsValues(page, exactly([2, 254, 1, 128, 255, 3]));
});

test("a run can be cancelled, or replaced by another model", async (t) => {
  const page = await open(t);
  await drop(page, made("endless.onnx", "large.npy"));
  await shows(page, "#status", "Running");
  await draw(page, THREE);
  await shows(page, "#verdict", "Read as 3");
  await page.press("#run", "Enter");
  await shows(page, "#status", "Cancelled");
  assert.equal(await focused(page), "Run again");
  await page.keyboard.press("Enter");
  await shows(page, "#status", "Running");
  await page.click("#example");
  await shows(page, "#outputs", "index: [7]");
});

test("a model that fails says what to do, and takes its inputs with it", async (t) => {
  const page = await open(t);
  await drop(page, made("strange.onnx", "ones.npy"));
  await shows(page, "#model-error", /Frobnicate.*docs\/onnx\.md/s);
  await drop(page, { "model.onnx": model });
  await shows(page, "#status", "still needs a file for image");
  await dropPaths(page, join(folder, "project/split.onnx"), digitsFile("samples/1.npy"));
  await shows(page, "#model-error", "all.bin");
  await drop(page, { "other.onnx": model });
  await shows(page, "#status", "other.onnx still needs a file for image");
});

test("external data may follow its model, or come in a folder", async (t) => {
  const page = await open(t);
  const at = (name) => join(folder, "project", name);
  const sample = (digit) => digitsFile(`samples/${digit}.npy`);
  for (const [digit, data] of [
    [1, "weights/all.bin"],
    [2, "weights"],
  ]) {
    await dropPaths(page, at("split.onnx"), sample(digit));
    await shows(page, "#model-error", "keeps its weights in weights/all.bin. Drop that file");
    await dropPaths(page, at(data));
    await shows(page, "#outputs", `index: [${digit}]`);
  }
  await dropPaths(page, at(""), sample(3));
  await shows(page, "#outputs", "index: [3]");
  await page.setInputFiles("#files", [at("split.onnx"), at("weights/all.bin"), sample(4)]);
  await shows(page, "#outputs", "index: [4]");
  await page.setInputFiles("#folder", at(""));
  await shows(page, "#status", "split.onnx still needs a file");
});

test("arrays go to the inputs that they name, and outputs are shown in full and saved", async (t) => {
  const page = await open(t);
  await drop(page, made("pair.onnx", "pair.npz"));
  await showsValues(page, "NaN Infinity 0\\.5000");
  await shows(page, "#outputs .error", "Of 3 values, 1 NaN and 1 infinite.");
  await shows(page, "#model-note", "Not readable in pair.npz: kind.");
  await drop(page, made("ones.npy"));
  await shows(page, "#model-note", /Not used: ones\.npy.*\(a, b\)/);
  await showsValues(page, "0 1 6");

  const button = page.locator("#inputs button").last();
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button.press("Enter")]);
  await chooser.setFiles(join(folder, "ones.npy"));
  await showsValues(page, "1 2 3");
  assert.equal(await focused(page), "ones.npy");

  using iso = await init({ threads: 1 });
  const [name, bytes] = await download(page, page.locator("#outputs a").last());
  assert.deepEqual([name, ...iso.decodeNpy(bytes).toList()], ["s.npy", 1, 2, 3]);
  const hash = createHash("sha256").update(bytes.subarray(128)).digest("hex");
  assert.equal(await page.locator(".hash").last().textContent(), hash);
  const [, archive] = await download(page, page.locator("#save-all"));
  assert.deepEqual([...iso.decodeWeights(archive).take("q").toList()], [0, 1, 2]);
  await shows(page, "#hash-note", "fingerprint");
});

test("the page's SHA-256 is Node's, at every length around a block", () => {
  for (let length = 0; length < 200; length++) {
    const bytes = model.subarray(5000, 5000 + length);
    assert.equal(sha256(bytes), createHash("sha256").update(bytes).digest("hex"));
  }
});

test("it works over plain http from another machine", async (t) => {
  const page = await open(t, { url: isolated.url.replace("127.0.0.1", ELSEWHERE) });
  assert.equal(await page.evaluate(() => crypto.subtle), undefined);
  await page.click("#example");
  await shows(page, ".hash", /^[\da-f]{64}$/);
});

test("a tap on Clear counts right after a quick stroke", async (t) => {
  const page = await open(t, isolated, PHONE);
  const session = await page.context().newCDPSession(page);
  const [pad, clear] = await Promise.all(
    ["#pad", "#clear"].map((id) => page.locator(id).boundingBox()),
  );
  await draw(page, THREE);
  await shows(page, "#verdict", "Read as 3");
  // The events carry their own times, so the stroke is quick on any machine.
  let timestamp = Date.now() / 1000;
  const touch = (type, ...touchPoints) =>
    session.send("Input.dispatchTouchEvent", { type, touchPoints, timestamp: (timestamp += 0.01) });
  const down = (step) => ({ x: pad.x + 100, y: pad.y + 20 + 40 * step });
  await touch("touchStart", down(0));
  for (let step = 1; step < 7; step++) await touch("touchMove", down(step));
  await touch("touchEnd");
  await touch("touchStart", { x: clear.x + 20, y: clear.y + 15 });
  await touch("touchEnd");
  await shows(page, "#verdict", "Use a mouse");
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
    await drop(page, {
      "digits.onnx": model,
      "three.png": await page.locator("#pad").screenshot(),
    });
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
  await page.locator("#teach button", { hasText: "7" }).press("Enter");
  await shows(page, "#taught", "1 of your drawings");
  assert.equal(await focused(page), "7");
  await shows(page, "#verdict strong", "7");
  await page.click("#clear");
  await draw(page, arc(5, 5, 2.5, 0, 2));
  await shows(page, "#verdict strong", "0");
});
