import os

from django.conf import settings

settings.configure(
    SECRET_KEY="test",
    CACHES={
        "default": {
            "BACKEND": "django_redis.cache.RedisCache",
            "LOCATION": os.environ["REDIS_URL"],
            "KEY_PREFIX": os.environ.get("PREFIX", ""),
        }
    },
)

from django.contrib.sessions.backends.cache import SessionStore
from django.core.cache import cache


def hours(key, **options):
    return round(cache.ttl(key, **options) / 3600)


cache.set("stale", 1)
cache.clear()
cache.set("page:home", "<h1>", 7200)
cache.set_many({"hits": 1, "misses": 2})
print("added", cache.add("hits", 5), cache.add("fresh", 5), cache.incr("hits"))
cache.touch("hits", 3600)
cache.incr_version("page:home")
print("hours", hours("hits"), hours("page:home", version=2))
with cache.lock("rebuild", timeout=60):
    print("deleted", cache.delete_pattern("miss*"), sorted(cache.keys("*")))
session = SessionStore()
session["user"] = "ann"
session.save()
print("session", SessionStore(session.session_key)["user"])
