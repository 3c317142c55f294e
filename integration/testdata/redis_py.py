"""An application on redis-py. It prints a line for each answer, which the test
compares between a plain Redis and keybound."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import redis

url, name = sys.argv[1:]
client = redis.Redis.from_url(url, client_name=name)
elsewhere = redis.Redis.from_url(url, client_name=name, db=3)


def attempt(command, *args):
    try:
        return command(*args)
    except (redis.ResponseError, redis.WatchError) as error:
        return repr(error)


print("name", client.client_getname(), client.info("persistence")["loading"])
print("empty value", client.set("app:empty", ""), client.get("app:empty"), client.get("app:absent"))
print("hash", client.hset("app:hash", "", b"\0\r\n\xff"), client.hgetall("app:hash"), attempt(client.incr, "app:hash"))
print("scores", client.zincrby("app:scores", 0.1, "a"), client.zrange("app:scores", 0, -1, withscores=True))
print("database", elsewhere.incr("app:elsewhere"), client.exists("app:elsewhere"))

for transaction in (False, True):
    batch = client.pipeline(transaction).incr("app:count").lpush("app:count", "wrong type").rpush("app:queue:1", "a", "b")
    print("batch", batch.execute(raise_on_error=False))

for disturbed in (False, True):
    with client.pipeline() as watching:
        watching.watch("app:count")
        watching.incr("app:unwatched")
        if disturbed:
            client.incr("app:count")
        watching.multi()
        print("watch", attempt(watching.incr("app:count").execute))

# The first call meets NOSCRIPT, and loads the script.
add = client.register_script("return redis.call('INCRBY', KEYS[1], ARGV[1])")
print("script", add(["app:scripted"], [1]), add(["app:scripted"], [2], client.pipeline()).execute())

with client.lock("app:lock", timeout=60) as lock:
    print("lock", lock.owned(), lock.extend(10))

with ThreadPoolExecutor(20) as threads:
    popped = threads.submit(client.blpop, "app:queue:2")
    while client.info("clients")["blocked_clients"] == 0:
        time.sleep(0.005)
    print("blocking pop", client.rpush("app:queue:2", "job"), popped.result())
    print("crowd", sorted(threads.map(client.incr, ["app:crowd"] * 200)))

with client.pubsub() as subscription:
    subscription.psubscribe("news.*")
    messages = subscription.listen()
    print("subscribe", next(messages))
    print("message", client.publish("news.today", "hello"), next(messages))

last = client.client()
print("denied", attempt(last.set, "forbidden:1", "v"))
print("ping", last.ping())
