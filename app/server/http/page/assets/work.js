// One job at a time, with its progress bar and its Cancel button.

import { runJob } from "./api.js";
import { byId } from "./dom.js";

const PHASES = {
  waiting: "Waiting for a worker",
  reading: "Reading the MDP",
  solving: "Solving",
  storing: "Storing the result",
  waiting_for_disk_space: "Waiting for disk space on the server",
};
let current = null;

// Starts `task(run, signal)`, whose `run(kind, text, onProgress)` resolves to an ended job. It replaces the
// task before it, of which nothing more is heard. Cancel only ends a job early.
export async function work(task, onError) {
  current?.abort();
  const mine = (current = new AbortController());
  const unlessReplaced = (job) => {
    if (current !== mine) throw new DOMException("Replaced", "AbortError");
    return job;
  };
  const run = (kind, text, onProgress) =>
    runJob(kind, text, mine.signal, (job) => {
      if (current !== mine) return;
      showProgress(job);
      onProgress?.(job);
    }).then(unlessReplaced);

  showProgress({});
  byId("progress").hidden = false;
  try {
    await task(run, mine.signal);
  } catch (error) {
    if (current === mine && error.name !== "AbortError") onError(error);
  } finally {
    if (current === mine) byId("progress").hidden = true;
  }
}

function showProgress({ state, progress }) {
  const {
    phase = state === "queued" ? "waiting" : "reading",
    seconds,
    done,
    total,
  } = progress ?? {};
  const count = total ? ` · ${done} of ${total} done` : "";
  byId("phase").textContent =
    PHASES[phase] + count + (seconds >= 1 ? ` · ${Math.round(seconds)} s` : "");
  if (total) Object.assign(byId("bar"), { max: total, value: done });
  else byId("bar").removeAttribute("value");
}

byId("cancel").addEventListener("click", () => current.abort());
document.addEventListener("keydown", ({ key }) => key === "Escape" && current?.abort());
