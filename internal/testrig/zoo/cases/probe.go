package cases

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func probe() zoo.Case {
	return zoo.Case{
		Name:  "probe",
		About: "a health check never closes the response body; a busier caller shares its client and host",
		Serve: serveHTTP,
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			e.Every(time.Hour/500, func(context.Context) error { return checkWebhook("http://" + e.Peer + "/healthz") })
			e.Every(time.Hour/5000, func(context.Context) error { return fetch(http.DefaultClient, "http://"+e.Peer+"/prices") })
			return nil
		},
	}
}

//nolint:bodyclose // The leak.
func checkWebhook(url string) error {
	resp, err := http.Get(url) //zoo:guilty
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the webhook is not ready: %s", resp.Status)
	}
	return nil
}
