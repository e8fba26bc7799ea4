// Calls to the server. Paths are relative, so the page also works under a proxy's prefix.

const POLL_SECONDS = 0.4;
let key = "";

export const keyNeeded = new EventTarget();

export function useKey(given) {
  key = given.trim();
}

// Resolves to the response, or throws the server's message.
export async function call(method, path, body, options = {}) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { method, headers, body, ...options }).catch((error) => {
    throw error.name === "AbortError"
      ? error
      : new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    keyNeeded.dispatchEvent(new Event("refused"));
    throw new Error(key ? "The server refused that API key." : "Enter an API key first.");
  }
  const problem = await response.json().catch(() => ({}));
  throw new Error(
    problem.detail ?? `The server answered ${response.status} ${response.statusText}.`,
  );
}

export const json = async (...request) => (await call(...request)).json();

// Resolves to the job once it has ended. Aborting `signal` cancels it, which keeps what it has.
export async function runJob(kind, text, signal, onProgress) {
  signal.throwIfAborted();
  let job = await json("POST", "v1/jobs", `{"${kind}":${text}}`);
  const path = `v1/jobs/${job.id}`;
  // Nobody could come back for the job, so it should neither run on nor stay on the server.
  const forget = () => call("DELETE", path, undefined, { keepalive: true }).catch(() => {});
  addEventListener("pagehide", forget);
  try {
    let cancelled = false;
    while (job.state === "queued" || job.state === "running") {
      onProgress(job);
      const cancel = signal.aborted && !cancelled;
      cancelled ||= cancel;
      job = await (cancel
        ? json("POST", `${path}/cancel`)
        : json("GET", `${path}?wait=${POLL_SECONDS}`));
    }
    return job;
  } finally {
    removeEventListener("pagehide", forget);
    forget();
  }
}

// A quoted here-document is not expanded, and JSON on one line cannot hold its closing word.
export function curlCall(kind, text) {
  const [path, body] = kind === "sweep" ? ["jobs", `{"sweep":${text}}`] : [kind, text];
  const url = new URL(`v1/${path}`, location.href).href.replaceAll("'", "%27");
  const line = body.trim().replace(/[\t\r\n][\t\r\n ]*/g, " ");
  const authorization = key ? ' -H "Authorization: Bearer $PHISTAR_API_KEY"' : "";
  return `curl '${url}'${authorization} --data-binary @- <<'JSON'\n${line}\nJSON\n`;
}
