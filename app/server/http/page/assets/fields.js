// Reading what was typed into a field, and marking the field that a message is about.

const fault = (input, message) => Object.assign(new Error(message), { input });

// A field's name in a request ends its id.
const nameOf = (input) => input.id.split("-").at(-1);

// An empty field is left out, so that it takes the default that its placeholder shows.
export function read(input, kind = input.dataset.kind) {
  if (input.type === "checkbox") return input.checked;
  const text = input.value.trim();
  if (!text) return undefined;
  if (kind === "map" || input.tagName === "SELECT") return text;
  if (hasDecimalComma(text, kind === "numbers")) {
    const list = kind === "numbers" ? ", and put a space after a comma between numbers" : "";
    throw fault(
      input,
      `${nameOf(input)} has a comma inside a number. Write 0.1 with a point and 1000 without a comma${list}.`,
    );
  }
  const words = kind === "numbers" ? text.split(/[\s,;[\]]+/).filter(Boolean) : [text];
  const numbers = words.map((word) => Number(word.replace("−", "-")));
  const bad = numbers.findIndex((number) => !Number.isFinite(number));
  if (bad >= 0) throw fault(input, `${nameOf(input)} has “${words[bad]}”, which is not a number.`);
  return kind === "numbers" ? numbers : numbers[0];
}

// In a list, 0.1,0.5 and [0,1] are clear, but 0,1 may be one number or two.
function hasDecimalComma(text, isList) {
  if (!isList) return text.includes(",");
  if (/^\[\S*\]$/.test(text)) return false;
  return text.split(/[\s;]+/).some((word) => /\d,\d/.test(word) && !word.includes("."));
}

export function clearFault(form, box) {
  box.textContent = "";
  for (const input of form.querySelectorAll("[aria-invalid]"))
    input.removeAttribute("aria-invalid");
}

// The server's messages name the field first, or give a line and a column of the JSON.
export function showFault(form, box, { message, input, status }) {
  clearFault(form, box);
  box.textContent = message;
  box.scrollIntoView({ block: "nearest" });
  const fields = [...form.querySelectorAll("input[id], select, textarea")].filter((field) =>
    field.checkVisibility(),
  );
  if (status === 413 || status === 422) {
    const named = message
      .match(/\w+/g)
      .map((word) => fields.find((field) => nameOf(field) === word));
    input = fields.find(({ id }) => id === "request") ?? named.find(Boolean);
  }
  if (!input) return;
  input.setAttribute("aria-invalid", "true");
  input.setAttribute("aria-errormessage", box.id);
  input.focus({ preventScroll: true });
  const [, line, column] = (message.match(/at line (\d+), column (\d+)/) ?? []).map(Number);
  if (!line) return;
  const start = input.value.split("\n", line - 1).reduce((sum, { length }) => sum + length + 1, 0);
  input.setSelectionRange(start + column - 1, start + column);
}
