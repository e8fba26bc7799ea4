// Calls to the server. Paths are relative, so the page also works under a proxy's prefix.

import { byId } from "./dom.js";

const PAUSE_MS = 1000;
const PASSING = [0, 429, 502, 503, 504]; // 0 stands for no answer
let key = "";

export const keys = new EventTarget();

export function useTypedKey() {
  const typed = byId("key").value.trim();
  if (typed === key) return;
  key = typed;
  keys.dispatchEvent(new Event("given"));
}

const failure = (status, message) => Object.assign(new Error(message), { status });

// Resolves to the body, or throws the server's message.
export async function call(method, path, body, { headers = {}, ...options } = {}) {
  const sent = key;
  if (/[^!-~]/.test(sent)) throw refusedKey("The API key holds a character that no key has.");
  if (sent) headers = { ...headers, Authorization: `Bearer ${sent}` };
  let response, content;
  try {
    response = await fetch(path, { method, headers, body, ...options });
    content = await response.blob();
  } catch {
    throw failure(0, "The server does not answer. Is it still running?");
  }
  if (response.status === 401)
    throw refusedKey(sent ? "The server refused that API key." : "Enter an API key first.");
  if (response.ok) {
    if (sent) byId("key-form").hidden = true;
    return content;
  }
  const problem = await content
    .text()
    .then(JSON.parse)
    .catch(() => null);
  const { status, statusText } = response;
  const error = failure(status, problem?.detail ?? `The server answered ${status} ${statusText}.`);
  throw Object.assign(error, { crashed: problem?.type?.endsWith(":crashed") });
}

function refusedKey(message) {
  byId("key-form").hidden = false;
  byId("key").focus();
  return failure(401, message);
}

export const json = async (...request) => JSON.parse(await (await call(...request)).text());

// Repeats `attempt` while the server is away or busy, or wants a key, and `goOn(error)` agrees.
export async function patiently(attempt, goOn) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      // What crashed a worker once would crash it again.
      if (![401, ...PASSING].includes(error.status) || error.crashed || !goOn(error)) throw error;
      await new Promise((resume) =>
        error.status === 401
          ? keys.addEventListener("given", resume, { once: true })
          : setTimeout(resume, PAUSE_MS),
      );
    }
  }
}

// An answer that was lost on its way is asked for again, and the key makes that the same job.
export function submitJob(kind, text) {
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  let tries = 3;
  return patiently(
    () => json("POST", "v1/jobs", `{"${kind}":${text}}`, { headers }),
    ({ status }) => status === 0 && --tries > 0,
  );
}

// A quoted here-document is not expanded, and JSON on one line cannot hold its closing word.
export function curlCall(kind, text) {
  const [path, body] = kind === "sweep" ? ["jobs", `{"sweep":${text}}`] : [kind, text];
  const url = new URL(`v1/${path}`, location.href).href.replaceAll("'", "%27");
  const line = body.trim().replace(/[\t\r\n][\t\r\n ]*/g, " ");
  const authorization = key ? ' -H "Authorization: Bearer $PHISTAR_API_KEY"' : "";
  return `curl '${url}'${authorization} --data-binary @- <<'JSON'\n${line}\nJSON\n`;
}
