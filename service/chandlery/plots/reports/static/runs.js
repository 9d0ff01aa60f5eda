// Behaviour of the sample builder and of a run's page.

const POLL_INTERVAL_MS = 1000;

async function pollProgress(element) {
  const response = await fetch(element.dataset.progressUrl).catch(() => null);
  if (response?.status === 401) return location.reload();
  if (response?.ok) {
    const progress = await response.json();
    if (progress === null) return location.reload();
    element.querySelector("progress").value = progress.fraction;
    element.querySelector("[role=status]").textContent = progress.text;
  }
  setTimeout(pollProgress, POLL_INTERVAL_MS, element);
}

for (const element of document.querySelectorAll("[data-progress-url]")) {
  setTimeout(pollProgress, POLL_INTERVAL_MS, element);
}

// Saving and ranking use the applied cuts, so they are disabled while the form shows others.
const cutsForm = document.getElementById("cuts");
if (cutsForm) {
  const serializeCuts = () => new URLSearchParams(new FormData(cutsForm)).toString();
  const appliedCuts = serializeCuts();
  cutsForm.addEventListener("input", () => {
    const isEdited = serializeCuts() !== appliedCuts;
    for (const button of document.querySelectorAll("[data-needs-applied-cuts]")) {
      button.disabled = isEdited;
    }
    for (const note of document.querySelectorAll(".unapplied")) note.hidden = !isEdited;
  });
}
