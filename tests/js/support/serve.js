// Serves the checkout with the isolation headers, for the page under examples/.
import { serve } from "./server.js";

const routes = {
  "/": (request, response) => response.writeHead(302, { Location: "/examples/page/" }).end(),
};
const { url } = await serve({ routes, port: Number(process.env.PORT ?? 8000) }).catch((error) => {
  if (error.code !== "EADDRINUSE") throw error;
  return serve({ routes });
});
console.log(`Open ${url}/examples/page/ (Ctrl-C stops the server)`);
