export * from "isotensor/onnxruntime";
export { default } from "isotensor/onnxruntime";
