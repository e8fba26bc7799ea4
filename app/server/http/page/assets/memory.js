// What outlives a reload: the tab's own storage, and a request in the address.

const LINK = "#request=";
const LONGEST_LINK = 100_000;
const LARGEST_KEPT_FILE = 2_000_000; // bytes; the storage holds about five million characters

// Returns whether it fitted. If not, nothing older stays in its place.
export function remember(name, value) {
  try {
    sessionStorage.removeItem(`${location.pathname} ${name}`);
    sessionStorage.setItem(`${location.pathname} ${name}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`${location.pathname} ${name}`));
  } catch {
    return null; // the browser keeps storage from this page
  }
}

// Storage holds only text, so each byte becomes a character.
export async function rememberFile(blob) {
  remember("file", null);
  if (!blob || blob.size > LARGEST_KEPT_FILE) return;
  const bytes = new Uint8Array(await blob.arrayBuffer());
  remember("file", btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")));
}

export function recallFile() {
  const kept = recall("file");
  return kept && new Blob([Uint8Array.from(atob(kept), (letter) => letter.charCodeAt(0))]);
}

// Null if the request is too long for one. Browsers send no server what follows the #.
export function linkTo(text) {
  const fragment = text.length < LONGEST_LINK && encodeURIComponent(text.toWellFormed());
  return fragment ? new URL(LINK + fragment, location.href).href : null;
}

export function showInAddress(text) {
  history.replaceState(null, "", linkTo(text) ?? location.pathname + location.search);
  remember("link", location.hash);
}

// The request of a link that was opened just now, and not on every later reload.
export function newlyLinked() {
  const isNew = location.hash.startsWith(LINK) && location.hash !== recall("link");
  remember("link", location.hash);
  return isNew ? new URLSearchParams(location.hash.slice(1)).get("request") : null;
}
