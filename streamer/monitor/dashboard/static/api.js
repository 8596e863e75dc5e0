// Asking the dashboard's server.

// Far longer than the server waits for the database.
const TIMEOUT_MS = 30_000;
const SILENT = [
  "The dashboard does not answer",
  "Check that `streamer dashboard` is running. This page keeps trying.",
];

/** Resolves to {data}, or to {failure: [headline, advice]}. */
export async function ask(path) {
  // A password in the page's own address would make fetch refuse.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) return { failure: await refusal(response) };
    const data = await response.json();
    const check = data.checks?.find(({ name }) => name === "database");
    return check ? { failure: ["The database cannot be read", check.message] } : { data };
  } catch {
    return { failure: SILENT };
  }
}

/** The dashboard refuses in plain text. A proxy in front of it sends a page, which is not shown. */
async function refusal(response) {
  const { status, headers } = response;
  if ([502, 503, 504].includes(status)) return SILENT;
  const cause = headers.get("content-type")?.startsWith("text/plain")
    ? await response.text()
    : `A proxy turned the request away${status === 414 ? ", as it is too long" : ""}.`;
  return ["The dashboard refused", `${cause} (HTTP ${status})`];
}
