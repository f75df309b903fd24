// A copy of the report that has left its folder has no index above it.
{
  const link = document.getElementById("all-studies");
  const [folder, file] = location.pathname.split("/").slice(-2);
  const atHome = folder === encodeURIComponent(link.dataset.study) && ["", "index.html"].includes(file);
  if (!atHome) link.remove();
}
