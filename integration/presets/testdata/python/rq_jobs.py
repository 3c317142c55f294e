import os
import subprocess
import sys
import time
from datetime import timedelta

from redis import Redis
from rq import Queue, Retry, get_current_job


def work(kind):
    job = get_current_job()
    job.meta["runs"] = job.meta.get("runs", 0) + 1
    job.save_meta()
    if kind == "fails" or (kind == "retries" and job.meta["runs"] < 3):
        raise ValueError("no")


def main():
    url = os.environ["REDIS_URL"]
    queue = Queue("mail", connection=Redis.from_url(url))
    first = queue.enqueue("rq_jobs.work", "succeeds", ttl=600)
    jobs = [
        first,
        queue.enqueue("rq_jobs.work", "fails"),
        queue.enqueue("rq_jobs.work", "retries", retry=Retry(max=2, interval=[0, 1])),
        queue.enqueue_in(timedelta(seconds=1), "rq_jobs.work", "delayed"),
        queue.enqueue("rq_jobs.work", "depends", depends_on=first),
    ]
    command = ["-m", "rq.cli", "worker", "--with-scheduler", "--url", url, "mail"]
    worker = subprocess.Popen([sys.executable, *command], stdout=sys.stderr)
    try:
        deadline = time.monotonic() + 60
        for job in jobs:
            while job.get_status() not in ("finished", "failed") and time.monotonic() < deadline:
                time.sleep(0.05)
            print(job.args[0], job.get_status(), job.get_meta().get("runs"))
    finally:
        worker.terminate()
        worker.wait()


if __name__ == "__main__":
    main()
