// An application on ioredis. It prints a line for each answer, which the test
// compares between a plain Redis and keybound.
import { once } from "node:events";
import { Redis } from "ioredis";
import { say, untilBlocked } from "./answers.js";

const [url, connectionName, protocol] = process.argv.slice(2);

// ioredis is ready only once INFO says that Redis has loaded its data.
async function connect(db = 0) {
  const client = new Redis(url, { connectionName, db, protocol: Number(protocol), retryStrategy: () => null });
  await once(client, "ready");
  return client;
}
const [client, second, elsewhere] = await Promise.all([connect(), connect(), connect(3)]);

await say("name", client.client("GETNAME"));
await say("empty value", client.set("app:empty", ""), client.get("app:empty"), client.get("app:absent"));
await say("binary", client.hset("app:hash", "a", Buffer.from([0, 13, 10, 255])), client.hgetBuffer("app:hash", "a"));
await say("scores", client.zincrby("app:scores", 0.1, "a"), client.zrange("app:scores", 0, -1, "WITHSCORES"));
await say("database", elsewhere.incr("app:elsewhere"));
await say("other database", client.exists("app:elsewhere"));

for (const batch of [client.pipeline(), client.multi()]) {
  await say("batch", batch.incr("app:count").lpush("app:count", "wrong type").rpush("app:queue:1", "a", "b").exec());
}
for (const disturbed of [false, true]) {
  await client.watch("app:count");
  await client.incr("app:unwatched");
  if (disturbed) await second.incr("app:count");
  await say("watch", client.multi().incr("app:count").exec());
}

const lua = "return redis.call('INCRBY', KEYS[1], ARGV[1])";
client.defineCommand("add", { numberOfKeys: 1, lua });
await say("script", client.add("app:scripted", 1), client.add("app:scripted", 2));
await say("evalsha", client.evalsha(await client.script("LOAD", lua), 1, "app:scripted", 3));

const popped = second.blpop("app:queue:2", 0);
await untilBlocked(client);
await say("blocking pop", client.rpush("app:queue:2", "job"), popped);

await say("subscribe", second.subscribe("news"));
await say("message", once(second, "message"), client.publish("news", "hello"));

await say("crowd", ...Array.from({ length: 200 }, () => client.incr("app:crowd")));

await say("denied", client.set("forbidden:1", "v"));
await say("ping", client.ping());
await Promise.all([client.quit(), second.quit(), elsewhere.quit()]);
