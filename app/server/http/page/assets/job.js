// A job on the server, followed to its end across lost connections and restarts.

import { call, json, patiently } from "./api.js";

const POLL_SECONDS = 0.4;

export class Job {
  #stop = null; // "cancel" or "forget", once asked for

  constructor(id) {
    this.path = `v1/jobs/${id}`;
  }

  // Resolves to the ended job, with its result as `answer`: text, in which a seed keeps its digits.
  async follow(onProgress, onLost) {
    const ask = (attempt) =>
      patiently(attempt, (error) => {
        if (this.#stop === "forget") return false;
        onLost(error);
        return true;
      });
    while (this.#stop !== "forget") {
      const job = await ask(() =>
        this.#stop
          ? json("POST", `${this.path}/cancel`)
          : json("GET", `${this.path}?wait=${POLL_SECONDS}`),
      );
      if (job.state === "queued" || job.state === "running") {
        onProgress(job);
        continue;
      }
      const result = job.result && (await ask(() => call("GET", `${this.path}/result`)));
      return { state: job.state, error: job.error?.detail, answer: await result?.text() };
    }
  }

  // It keeps what it has.
  cancel() {
    this.#stop ??= "cancel";
  }

  // Nobody may come back for it, so it must not run on. Whoever does finds what it had.
  leave() {
    call("POST", `${this.path}/cancel`, undefined, { keepalive: true }).catch(() => {});
  }

  forget() {
    this.#stop = "forget";
    const remove = () => call("DELETE", this.path, undefined, { keepalive: true });
    patiently(remove, () => true).catch(() => {});
  }
}
