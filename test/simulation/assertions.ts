import assert from "node:assert/strict";

export const payloads = (events, type) =>
  events.filter((event) => event.type === type).map(({ payload }) => payload);

export function assertDistinct(values, what) {
  const repeated = values.find((value, index) => values.indexOf(value) !== index);
  assert.equal(repeated, undefined, `Once: ${what} ${repeated} happened twice.`);
}
