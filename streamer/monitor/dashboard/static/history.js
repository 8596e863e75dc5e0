// A figure of each cycle over time, with a line for each model.

/** What a history says in place of a chart, once there have been cycles. */
export const noCycles = (span) => `No cycle measured this in the last ${span}.`;

export const thinning = (thinned) => (thinned ? "201 evenly spaced cycles." : "");

/** Runs of rows that are alike in `key`. */
export function stretches(rows, key) {
  const starts = [...rows.keys()].filter((at) => at === 0 || key(rows[at]) !== key(rows[at - 1]));
  return starts.map((start, index) => rows.slice(start, starts[index + 1]));
}

/** Figures under two protocols do not compare, so a line breaks between them. */
export function modelLines(history, column, servingModel, styleOf, noteOf = () => "") {
  return [...Map.groupBy(history, (row) => row.model)].map(([model, rows]) => ({
    label: model,
    ...styleOf(model),
    bold: model === servingModel,
    points: stretches(rows, (row) => row.protocol).flatMap((stretch, index) => [
      ...(index ? [[stretch[0].time - 0.001, null]] : []),
      ...new Map(stretch.map((row) => [row.time, row[column]])),
    ]),
    notes: new Map(rows.map((row) => [row.time, noteOf(row)])),
  }));
}

/** The cycles at which another model began to serve, or another protocol was used. */
export function changes(history) {
  const served = history.filter((row) => row.serving);
  return served.slice(1).flatMap((row, index) => {
    const before = served[index];
    const labels = [
      row.model !== before.model && `${row.model} serves`,
      row.protocol !== before.protocol && `${row.protocol} protocol`,
    ].filter(Boolean);
    return labels.length ? [{ x: row.time, label: labels.join(", "), note: row.note }] : [];
  });
}
