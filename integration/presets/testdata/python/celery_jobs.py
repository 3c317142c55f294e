import os
import subprocess
import sys

from celery import Celery, chord

app = Celery("celery_jobs", broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
app.conf.broker_transport_options = {"global_keyprefix": os.environ.get("PREFIX", "")}


@app.task(name="work", bind=True)
def work(self, kind):
    if kind == "fails":
        raise ValueError("no")
    if kind == "retries" and self.request.retries < 2:
        raise self.retry(countdown=0.1)
    return self.request.retries + 1


@app.task(name="total")
def total(parts):
    return sum(parts)


def main():
    results = {
        "succeeds": work.apply_async(["succeeds"], queue="mail", priority=3),
        "fails": work.delay("fails"),
        "retries": work.delay("retries"),
        "delayed": work.apply_async(["delayed"], countdown=1),
        "chord": chord([work.s("a"), work.s("b")])(total.s()),
    }
    command = "-m celery -A celery_jobs worker --pool solo -Q celery,mail --events".split()
    worker = subprocess.Popen([sys.executable, *command], stdout=sys.stderr)
    try:
        for name, result in results.items():
            value = result.get(timeout=60, propagate=False)
            print(name, result.state, value)
        print("workers", len(app.control.ping(timeout=30, limit=1)))
    finally:
        worker.terminate()
        worker.wait()


if __name__ == "__main__":
    main()
