// What the page tells of an output's values.
import { sha256 } from "./sha256.js";

const [FIRST_SHOWN, LARGEST_SHOWN] = [100, 5];

/** `values` is a typed array of floats or bigints. A NaN is counted, and takes no part in the rest. */
export function summarise(values) {
  const largest = [];
  let [least, sum, nans, infinities] = [undefined, 0, 0, 0];
  values.forEach((value, index) => {
    if (Number.isNaN(value)) return void nans++;
    if (Math.abs(Number(value)) === Infinity) infinities++;
    if (!(least <= value)) least = value;
    sum += Number(value);
    if (largest.length === LARGEST_SHOWN && value <= largest.at(-1).value) return;
    largest.splice(largest.findLastIndex((kept) => kept.value >= value) + 1, 0, { index, value });
    largest.splice(LARGEST_SHOWN);
  });
  return {
    count: values.length,
    first: Array.from(values.subarray(0, FIRST_SHOWN)),
    largest,
    least,
    mean: sum / (values.length - nans),
    nans,
    infinities,
    hash: sha256(new Uint8Array(values.buffer, values.byteOffset, values.byteLength)),
  };
}
