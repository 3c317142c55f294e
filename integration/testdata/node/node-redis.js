// An application on node-redis. It prints a line for each answer, which the test
// compares between a plain Redis and keybound.
import assert from "node:assert";
import { createClient } from "redis";
import { say, until, untilBlocked } from "./answers.js";

const [url, name, protocol] = process.argv.slice(2);
const RESP = Number(protocol);

const connect = (options) => createClient({ url, name, RESP, socket: { reconnectStrategy: false }, ...options }).connect();
const [client, second, elsewhere] = await Promise.all([connect(), connect(), connect({ database: 3 })]);

await say("name", client.clientGetName());
await say("empty value", client.set("app:empty", ""), client.get("app:empty"), client.get("app:absent"));
await say("hash", client.hSet("app:hash", { a: "", b: "\0\r\n" }), client.hGetAll("app:hash"), client.incr("app:hash"));
await say("scores", client.zIncrBy("app:scores", 0.1, "a"), client.zRangeWithScores("app:scores", 0, -1));
await say("set", client.sAdd("app:set", "a"), client.sIsMember("app:set", "a"), client.sMembers("app:set"));
await say("database", elsewhere.incr("app:elsewhere"));
await say("other database", client.exists("app:elsewhere"));

const batch = () => client.multi().incr("app:count").rPush("app:queue:1", ["a", "b"]).get("app:count");
await say("pipeline", batch().execAsPipeline());
await say("transaction", batch().exec());
for (const disturbed of [false, true]) {
  await client.watch("app:count");
  await client.incr("app:unwatched");
  if (disturbed) await second.incr("app:count");
  await say("watch", client.multi().incr("app:count").exec());
}

const sha = await client.scriptLoad("return redis.call('INCRBY', KEYS[1], ARGV[1])");
await say("evalsha", client.evalSha(sha, { keys: ["app:scripted"], arguments: ["2"] }));

const popped = second.blPop("app:queue:2", 0);
await untilBlocked(client);
await say("blocking pop", client.rPush("app:queue:2", "job"), popped);

let heard;
await second.subscribe("news", (message) => (heard = message));
await say("publish", client.publish("news", "hello"));
await until(() => heard);
await say("message", heard);

if (RESP === 3) {
  const caching = await connect({ clientSideCache: { ttl: 0, maxEntries: 10 } });
  await client.set("app:cached", "old");
  await say("cached", await caching.get("app:cached"), await caching.get("app:cached"));
  assert.equal(caching.clientSideCache.stats().hitCount, 1);
  await client.append("app:cached", " and new");
  await until(async () => (await caching.get("app:cached")) === "old and new");
  await caching.close();
}

await say("crowd", ...Array.from({ length: 200 }, () => client.incr("app:crowd")));

await say("denied", client.set("forbidden:1", "v"));
await say("ping", client.ping());
await Promise.all([client.quit(), second.close(), elsewhere.close()]);
