import { setTimeout } from "node:timers/promises";

// Prints on one line what the commands answered, errors included.
export async function say(step, ...commands) {
  const answers = (await Promise.allSettled(commands)).map((outcome) => outcome.reason ?? outcome.value);
  console.log(step, JSON.stringify(answers, (_, value) => (value instanceof Error ? value.message : value)));
}

export async function until(condition) {
  while (!(await condition())) await setTimeout(5);
}

export function untilBlocked(client) {
  return until(async () => (await client.info("clients")).includes("blocked_clients:1"));
}
