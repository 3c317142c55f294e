// Command asynq runs tasks that succeed, fail, retry and wait, and prints how each ended.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/hibiken/asynq"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func work(ctx context.Context, task *asynq.Task) error {
	retried, _ := asynq.GetRetryCount(ctx)
	if task.Type() == "fails" || task.Type() == "retries" && retried < 2 {
		return errors.New("no")
	}
	_, err := task.ResultWriter().Write([]byte("done"))
	return err
}

func main() {
	redis := must(asynq.ParseRedisURI(os.Getenv("REDIS_URL")))
	client, inspector := asynq.NewClient(redis), asynq.NewInspector(redis)
	enqueue := func(kind string, option asynq.Option) string {
		return must(client.Enqueue(asynq.NewTask(kind, nil), option, asynq.Retention(time.Hour))).ID
	}
	ids := []string{
		enqueue("succeeds", asynq.Unique(time.Hour)),
		enqueue("fails", asynq.MaxRetry(1)),
		enqueue("retries", asynq.MaxRetry(2)),
		enqueue("delayed", asynq.ProcessIn(time.Second)),
	}
	server := asynq.NewServer(redis, asynq.Config{
		RetryDelayFunc:           func(int, error, *asynq.Task) time.Duration { return 0 },
		TaskCheckInterval:        50 * time.Millisecond,
		DelayedTaskCheckInterval: 50 * time.Millisecond,
	})
	if err := server.Start(asynq.HandlerFunc(work)); err != nil {
		log.Fatal(err)
	}
	defer server.Shutdown()
	for _, id := range ids {
		task := must(inspector.GetTaskInfo("default", id))
		for task.State != asynq.TaskStateCompleted && task.State != asynq.TaskStateArchived {
			time.Sleep(50 * time.Millisecond)
			task = must(inspector.GetTaskInfo("default", id))
		}
		fmt.Println(task.Type, task.State, task.Retried+1)
	}
}
