import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { RateLimiterRedis } from "rate-limiter-flexible";

const storeClient = new Redis(process.env.REDIS_URL);
const limiter = new RateLimiterRedis({ storeClient, keyPrefix: process.env.PREFIX, points: 2, duration: 600 });
const attempt = (key, options) => limiter.consume(key, 1, options).then(() => "allowed", (refusal) => refusal.message ?? "limited");

const address = "2001:db8::1";
console.log(await attempt(address), await attempt(address), await attempt(address));
await limiter.reward(address, 2);
console.log("rewarded", await attempt(address));
await limiter.block("mallory", 600);
console.log("blocked", await attempt("mallory"));
await limiter.delete("mallory");
console.log("forgiven", await attempt("mallory"));
await limiter.penalty("brief", 5, { customDuration: 1 });
while (await limiter.get("brief")) await sleep(100);
console.log("waited", await attempt("brief"));
storeClient.disconnect();
