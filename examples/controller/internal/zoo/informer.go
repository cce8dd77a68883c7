package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func informerPerCall() zoo.Case {
	return zoo.Case{
		Name:  "informer",
		About: "each reconcile starts an informer and never stops it; a busier caller stops its watches, on the same client",
		Serve: serveConfigMaps,
		Setup: func(e *zoo.Env) error {
			client, err := corev1client.NewForConfig(&rest.Config{Host: "http://" + e.Peer, QPS: -1})
			e.Garbage(garbage)
			e.Every(20*time.Second, func(ctx context.Context) error { return awaitSettings(ctx, client) })
			e.Every(2*time.Second, func(ctx context.Context) error { return awaitChange(ctx, client) })
			return err
		},
	}
}

// awaitSettings gives its informer the manager's context, which outlives the reconcile.
func awaitSettings(ctx context.Context, client corev1client.CoreV1Interface) error {
	source := cache.NewListWatchFromClient(client.RESTClient(), "configmaps", "default", fields.Everything())
	informer := cache.NewSharedInformer(source, &corev1.ConfigMap{}, 0)
	seen, saw := context.WithCancel(ctx)
	defer saw()
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { saw() }}); err != nil {
		return err
	}
	go informer.RunWithContext(ctx) //zoo:guilty
	<-seen.Done()
	return nil
}

//zoo:innocent
func awaitChange(ctx context.Context, client corev1client.CoreV1Interface) error {
	watch, err := client.ConfigMaps("default").Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer watch.Stop()
	if _, ok := <-watch.ResultChan(); !ok {
		return errors.New("the watch ended without an event")
	}
	return nil
}

// serveConfigMaps lists and watches one ConfigMap, as an API server would.
func serveConfigMaps(listener net.Listener) error {
	const (
		object   = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","namespace":"default","resourceVersion":"1"}}`
		bookmark = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"resourceVersion":"1","annotations":{"k8s.io/initial-events-end":"true"}}}`
	)
	handler := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("watch") != "true" {
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ConfigMapList","metadata":{"resourceVersion":"1"},"items":[%s]}`, object)
			return
		}
		fmt.Fprintf(w, "{\"type\":\"ADDED\",\"object\":%s}\n{\"type\":\"BOOKMARK\",\"object\":%s}\n", object, bookmark)
		if http.NewResponseController(w).Flush() == nil {
			<-r.Context().Done()
		}
	}
	server := http.Server{Handler: http.HandlerFunc(handler), ReadHeaderTimeout: time.Minute}
	return server.Serve(listener)
}
