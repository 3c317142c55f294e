import { RedisStore } from "connect-redis";
import { createClient } from "redis";

const client = await createClient({ url: process.env.REDIS_URL }).connect();
const store = new RedisStore({ client, prefix: process.env.PREFIX });
const hours = async (sid) => Math.round((await client.ttl(store.prefix + sid)) / 3600);
const lasting = (count) => ({ user: "ann", cookie: { expires: new Date(Date.now() + count * 3600e3) } });

await store.set("browser", { cookie: {} });
await store.set("remembered", lasting(2));
console.log("saved", await hours("browser"), await hours("remembered"));
await store.touch("remembered", lasting(720));
console.log("touched", await hours("remembered"), (await store.get("remembered")).user);
await store.destroy("browser");
console.log("left", await store.length());
await client.close();
