// A job on the server, followed to its end across lost connections and restarts.
// It is never deleted, as a reload or another tab may come back for it. It expires instead.

import { call, json, patiently } from "./api.js";

const POLL_SECONDS = 0.4;

export class Job {
  isCancelled = false;
  wasAway = false; // whether the server has failed to answer

  constructor(id) {
    this.path = `v1/jobs/${id}`;
  }

  // Resolves to the ended job, with its result as `answer`: text, in which a seed keeps its digits.
  // `isWanted()` ends the following, though a cancellation is still delivered.
  async follow(isWanted, onProgress, onAway) {
    const goOn = () => isWanted() || this.isCancelled;
    const ask = (attempt) =>
      patiently(attempt, (error) => {
        this.wasAway = true;
        if (isWanted()) onAway(error);
        return goOn();
      });
    while (goOn()) {
      const job = await ask(() =>
        this.isCancelled
          ? json("POST", `${this.path}/cancel`)
          : json("GET", `${this.path}?wait=${POLL_SECONDS}`),
      );
      if (job.finished_at) {
        const result = job.result && (await ask(() => call("GET", `${this.path}/result`)));
        return { state: job.state, error: job.error?.detail, answer: await result?.text() };
      }
      if (isWanted()) onProgress(job);
    }
  }
}
