package main

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func queuePerCall() zoo.Case {
	return zoo.Case{
		Name:  "workqueue",
		About: "each sync makes a work queue and never shuts it down; a busier one shuts down its own",
		Setup: func(e *zoo.Env) error {
			e.Garbage(garbage)
			e.Every(5*time.Second, syncCluster)
			e.Every(time.Second/2, syncNamespace)
			return nil
		},
	}
}

func syncCluster(context.Context) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]()) //zoo:guilty
	process(queue, "nodes", "volumes")
	return nil
}

//zoo:innocent
func syncNamespace(context.Context) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	defer queue.ShutDown()
	process(queue, "pods", "services")
	return nil
}

// process is called by both, and is the last to touch each queue.
//
//zoo:innocent
func process(queue workqueue.TypedRateLimitingInterface[string], keys ...string) {
	for _, key := range keys {
		queue.Add(key)
	}
	for queue.Len() > 0 {
		key, _ := queue.Get()
		queue.Forget(key)
		queue.Done(key)
	}
}
