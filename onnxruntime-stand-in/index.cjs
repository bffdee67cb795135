module.exports = require("isotensor/onnxruntime");
