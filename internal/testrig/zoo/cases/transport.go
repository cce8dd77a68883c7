package cases

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func transport() zoo.Case {
	return zoo.Case{
		Name:  "transport",
		About: "each reconcile makes an http.Transport; a busier caller keeps one for the same host",
		Serve: serveHTTP,
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			e.Every(10*time.Second, func(context.Context) error { return reconcileBackend("http://" + e.Peer + "/backend") })
			e.Every(time.Second, func(context.Context) error { return fetch(http.DefaultClient, "http://"+e.Peer+"/quota") })
			return nil
		},
	}
}

// reconcileBackend closes the body, which hands the connection to a pool that nobody will use again.
func reconcileBackend(url string) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4}}
	resp, err := client.Get(url) //zoo:guilty
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var backend struct{ Status string }
	return json.NewDecoder(resp.Body).Decode(&backend)
}
