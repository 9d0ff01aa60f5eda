// Behaviour of the site's forms and pages. Every form also works without it.

// Submits in the background, so that a refusal keeps the typed values and adds no history entry.
async function submitForm(form, submitter) {
  const url = new URL(submitter?.getAttribute("formaction") ?? form.getAttribute("action"), location);
  const fields = new FormData(form, submitter);
  const response = await fetch(url, {
    method: "POST",
    headers: { "X-Requested-With": "fetch" },
    body: form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields),
  });
  const result = await response.json().catch(() => ({ detail: `Error ${response.status}.` }));
  if (!result.location) throw new Error(result.detail);
  const isSamePage = result.location === location.pathname + location.search;
  location.assign(result.location + url.hash);
  if (isSamePage && url.hash) location.reload();
}

function showError(form, text) {
  const message = Object.assign(document.createElement("p"), { className: "message", role: "alert" });
  message.textContent = text;
  form.append(message);
  message.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.matches("[data-inline-errors]") || submitter?.formMethod === "get") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector("[role=alert]")?.remove();
  submitForm(form, submitter).catch((error) => {
    form.ariaBusy = null;
    showError(form, error.message);
  });
});

// Back can restore a page as it was left.
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});

// Puts a default selection into the address, so that Back and reload select the same object.
for (const element of document.querySelectorAll("[data-pinned-parameter]")) {
  const url = new URL(location);
  url.searchParams.set(element.dataset.pinnedParameter, element.dataset.pinnedValue);
  history.replaceState(null, "", url);
}

const reloadSeconds = document.querySelector("[data-reload-seconds]")?.dataset.reloadSeconds;
if (reloadSeconds) setTimeout(() => location.reload(), 1000 * reloadSeconds);

document.addEventListener("figure:select", ({ detail }) => {
  const form = document.getElementById("reject-point");
  if (detail.kind === "point" && form) {
    form.elements.point.value = detail.id;
    form.elements.why.focus();
  }
});
