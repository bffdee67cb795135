// What only a browser has: its workers, its policies, its images and its frozen pages.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { init } from "isotensor";
import { evaluateAt, launchChromium } from "./support/chromium.js";
import { identityModel, twoCpus } from "./support/common.js";
import { isolation, serve } from "./support/server.js";

const iso = await init({ threads: 1 });
const negation = iso.compile((w, x) => x.neg(), iso.newWeights(), iso.zeros([1, 3, 1, 2]));
const routes = {
  "/slow.onnx": identityModel(iso, 512, 8),
  "/neg.onnx": await negation.save(),
  "/silent.js": "",
};
const browser = await launchChromium();
after(() => browser.close());

async function inPage(script, headers = isolation) {
  const server = await serve({ routes, headers });
  return evaluateAt(browser, `${server.url}/blank.html`, script).finally(server.close);
}

/** A blank page that lasts until the end of the test. */
async function openPage(t, headers) {
  const server = await serve({ routes, headers });
  const page = await browser.newPage();
  t.after(() => page.close().finally(server.close));
  await page.goto(`${server.url}/blank.html`);
  return page;
}

test("init settles when a worker never answers", twoCpus, async () => {
  const [threads, reason] = await inPage(async () => {
    const { init } = await import("/dist/index.js");
    const { setInterval } = globalThis;
    globalThis.setInterval = (tick) => setInterval(tick, 10);
    const iso = await init({ threads: 2, workerUrl: "/silent.js" });
    return [iso.threads, ...iso.fallbacks];
  });
  assert.equal(threads, 1);
  assert.match(reason, /^one thread: the worker failed: it gave no answer/);
});

test("an isolated page without SharedArrayBuffer is told just that", twoCpus, async () => {
  const fallbacks = await inPage(async () => {
    delete globalThis.SharedArrayBuffer;
    return (await (await import("/dist/index.js")).init({ threads: 2 })).fallbacks;
  });
  assert.deepEqual(fallbacks, ["one thread: this browser has no SharedArrayBuffer"]);
});

test("init rejects with the cause where a policy forbids WebAssembly", async () => {
  const start = async () => (await import("/dist/index.js")).init().catch((error) => error.message);
  const message = await inPage(start, { "Content-Security-Policy": "script-src 'self'" });
  assert.match(message, /^init: WebAssembly with SIMD could not start: .*Content Security/is);
});

test("with a precompiled module and a worker's URL, nothing else is fetched", async () => {
  const start = async () => {
    const { init } = await import("/dist/index.js");
    const module = await WebAssembly.compileStreaming(fetch("/dist/wasm/fused-threads.wasm"));
    const iso = await init({ module, threads: 2, workerUrl: "/dist/isotensor-worker.js" });
    const fetched = performance.getEntriesByType("resource").map(({ name }) => name);
    return [iso.threads, iso.ones([999, 999]).sum().item(), fetched.join().includes("packed")];
  };
  assert.deepEqual(await inPage(start), [2, 999 * 999, false]);
});

test("100 engines leave no worker behind", async (t) => {
  const page = await openPage(t, isolation);
  const fallbacks = await page.evaluate(async () => {
    const { init } = await import("/dist/index.js");
    const fallbacks = [];
    for (let i = 0; i < 100; i++) {
      const iso = await init({ threads: 2, arithmetic: "unfused" });
      iso.arange(0, 2 ** 20).relu();
      fallbacks.push(...iso.fallbacks);
      iso.dispose();
    }
    return fallbacks;
  });
  assert.deepEqual(fallbacks, []);
  for (let turn = 0; turn < 100 && page.workers().length > 0; turn++)
    await page.waitForTimeout(100);
  assert.equal(page.workers().length, 0);
});

for (const [name, headers] of Object.entries({ with: isolation, without: {} })) {
  test(`${name} isolation, a page goes on sending frames while its runner works`, async () => {
    const { sent, answered, mostPending } = await inPage(async () => {
      const { createRunner } = await import("/dist/index.js");
      const runner = await createRunner("/slow.onnx", { queue: "latest" });
      const input = { shape: [512, 512], data: new Float32Array(512 * 512) };
      const answered = [];
      let [sent, pending, mostPending] = [0, 0, 0];
      while (answered.length < 3) {
        input.data.fill(++sent);
        mostPending = Math.max(mostPending, pending++);
        runner
          .run({ input })
          .then(({ output }) => answered.push(output.data[0]), Boolean)
          .finally(() => pending--);
        await new Promise((resolve) => setTimeout(resolve));
      }
      return { sent, answered, mostPending };
    }, headers);
    assert.equal(answered[0], 1);
    assert.ok(answered[2] > answered[1] && sent > 3, `${answered} of ${sent}`);
    assert.equal(mostPending, 2);
  });
}

test("ImageData and ImageBitmap are inputs, and stay the caller's", async () => {
  const results = await inPage(async () => {
    const { createRunner, init } = await import("/dist/index.js");
    const [iso, runner] = await Promise.all([init(), createRunner("/neg.onnx")]);
    const pixels = new ImageData(Uint8ClampedArray.of(255, 0, 0, 255, 0, 0, 255, 255), 2, 1);
    const bitmap = await createImageBitmap(pixels);
    const results = [];
    for (const image of [pixels, bitmap]) {
      for (const input of [image, { image, fit: "crop" }]) {
        results.push((await runner.run({ input })).output.data.join());
      }
      results.push(iso.fromImage(image).neg().toList().join());
    }
    return results;
  });
  assert.deepEqual(results, Array(6).fill("-1,0,0,0,0,-1"));
});

test("a translucent or wide-gamut bitmap gives the bytes of its ImageData", async () => {
  const [wrongBytes, converted] = await inPage(async () => {
    const iso = await (await import("/dist/index.js")).init({ threads: 1 });
    const bytesOf = (image) =>
      Array.from(iso.fromImage(image).toList(), (x) => Math.round(255 * x));
    // Each value of a colour, with each alpha but 0.
    const data = Uint8ClampedArray.from({ length: 4 * 256 * 255 }, (_, i) =>
      i % 4 === 3 ? 1 + (i >> 10) : ((i >> 2) + 85 * (i % 4)) % 256,
    );
    const wrongBytes = [];
    for (const colorSpace of ["srgb", "display-p3"]) {
      const pixels = new ImageData(data, 256, 255, { colorSpace });
      const untouched = { premultiplyAlpha: "none", colorSpaceConversion: "none" };
      const expected = bytesOf(pixels);
      const actual = bytesOf(await createImageBitmap(pixels, untouched));
      wrongBytes.push(actual.filter((byte, i) => byte !== expected[i]).length);
    }
    const wide = new ImageData(Uint8ClampedArray.of(200, 100, 50, 255), 1, 1, {
      colorSpace: "display-p3",
    });
    return [wrongBytes, bytesOf(await createImageBitmap(wide))];
  });
  assert.deepEqual(wrongBytes, [0, 0]);
  assert.deepEqual(converted, [215, 93, 31]); // in sRGB, by the matrices of CSS Color 4
});

test("an error in a runner's worker rejects its pending runs", async (t) => {
  const page = await openPage(t, {});
  await page.evaluate(async () => {
    globalThis.runner = await (await import("/dist/index.js")).createRunner("/neg.onnx");
  });
  await page.workers()[0].evaluate(() => {
    self.onmessage = () => {
      throw new Error("broken");
    };
  });
  const messages = await page.evaluate(() => {
    const run = () => globalThis.runner.run({ input: new ImageData(2, 1) });
    return Promise.all([run(), run()].map((result) => result.catch((error) => error.message)));
  });
  assert.deepEqual(messages, Array(2).fill("the worker failed: Uncaught Error: broken"));
});

test("a page is told to encode instead of saving", async () => {
  const message = await inPage(async () => {
    const iso = await (await import("/dist/index.js")).init();
    return iso.saveNpy("x.npy", iso.ones([1])).catch((error) => error.message);
  });
  assert.match(message, /^saveNpy: there is no file system here/);
});
