// Only a report that lies in its warehouse has the index above it and its figures' files beside it.
// So those links get their address here, and a forwarded copy has none, even where no script runs.
{
  const [reports, folder, file] = location.pathname.split("/").slice(-3);
  const study = encodeURIComponent(document.getElementById("answer").dataset.study);
  if (reports === "reports" && folder === study && ["", "index.html"].includes(file)) {
    for (const link of document.querySelectorAll("a[data-href]")) link.href = link.dataset.href;
  }
}
