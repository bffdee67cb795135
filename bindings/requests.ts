/** The requests of one load. Whatever may grant access goes to one origin only. */
import { asFunction } from "./checks.js";
import type { Fetch } from "./types.js";

/** As in the Fetch standard. */
const MOST_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];

/** `fetch` refuses a URL with a user or a password, so they become a header, as in curl. */
function requestFor(given: URL, signal: AbortSignal): [string, RequestInit] {
  const url = new URL(given);
  if (!url.username && !url.password) return [url.href, { signal }];
  const login = `${url.username}:${url.password}`.replace(/%([\da-f]{2})/gi, (_, hex: string) =>
    String.fromCharCode(parseInt(hex, 16)),
  );
  url.username = url.password = "";
  return [url.href, { signal, headers: { Authorization: `Basic ${btoa(login)}` } }];
}

export class Requests {
  /** The origin that the caller's `fetch` serves: the first that the caller has named. */
  home: string | undefined;
  readonly #signal: AbortSignal;
  readonly #callerFetch: Fetch | undefined;

  constructor(signal: AbortSignal, callerFetch: unknown, what: string) {
    this.#signal = signal;
    if (callerFetch !== undefined) this.#callerFetch = asFunction(callerFetch, what) as Fetch;
  }

  /** An anonymous request is for a place that a server chose, and never uses the caller's `fetch`. */
  async get(url: URL, isAnonymous: boolean): Promise<Response> {
    const callerFetch = this.#callerFetch;
    if (!isAnonymous) this.home ??= url.origin;
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const [href, init] = requestFor(url, this.#signal);
      if (!callerFetch || isAnonymous || url.origin !== this.home) return fetch(href, init);
      // Left to itself, `fetch` would carry a header such as X-Api-Key on to another origin.
      const response = await callerFetch(href, { ...init, redirect: "manual" });
      // A browser hides where a redirect leads, so it has to follow it itself.
      if (response.type === "opaqueredirect") return callerFetch(href, init);
      const location = response.headers.get("location");
      if (!REDIRECTS.includes(response.status) || location === null) return response;
      response.body?.cancel().catch(() => undefined);
      url = new URL(location, url);
    }
    throw new Error("Too many redirects");
  }
}
