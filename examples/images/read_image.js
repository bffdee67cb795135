import sharp from "sharp";

/** An image file's pixels, upright, in the form of a browser's ImageData. */
export async function readImage(path) {
  const decoder = sharp(path).autoOrient().toColourspace("srgb").ensureAlpha().raw();
  const { data, info } = await decoder.toBuffer({ resolveWithObject: true });
  return { data, width: info.width, height: info.height };
}
