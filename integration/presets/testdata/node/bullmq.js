import { setTimeout as sleep } from "node:timers/promises";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { Redis } from "ioredis";

const connection = new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });
const options = { connection, prefix: process.env.PREFIX };
const queue = new Queue("mail", options);
const events = new QueueEvents("mail", options);
await events.waitUntilReady();

async function work(job) {
  await job.log("started");
  await job.updateProgress(50);
  if (job.name === "fails" || (job.name === "retries" && job.attemptsMade < 2)) throw new Error("no");
  if (job.name === "parent") return Object.values(await job.getChildrenValues());
  return job.attemptsMade + 1;
}

const jobs = [
  await queue.add("succeeds", {}, { priority: 2, keepLogs: 1, deduplication: { id: "once" } }),
  await queue.add("fails", {}, { attempts: 2 }),
  await queue.add("retries", {}, { attempts: 3, backoff: { type: "fixed", delay: 100 } }),
  await queue.add("delayed", {}, { delay: 1000 }),
  (await new FlowProducer(options).add({ name: "parent", queueName: "mail", children: [{ name: "child", queueName: "mail" }] })).job,
  await queue.upsertJobScheduler("tick", { every: 300, limit: 2 }, { name: "repeats" }),
];
const worker = new Worker("mail", work, { ...options, limiter: { max: 100, duration: 1000 }, metrics: { maxDataPoints: 5 } });

for (const job of jobs) {
  const result = await job.waitUntilFinished(events).catch((error) => error.message);
  console.log(job.name, await job.getState(), JSON.stringify(result));
}
while ((await queue.getCompletedCount()) < 7) await sleep(50);
await worker.close();
await queue.pause();
await queue.resume();
console.log("cleaned", (await queue.clean(0, 100, "failed")).length);
process.exit(0);
