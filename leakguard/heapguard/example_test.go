package heapguard_test

import (
	"context"
	"fmt"
	"log"

	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/heapguard"
)

func ExampleNew() {
	guard, err := leakguard.Start(context.Background(), leakguard.Options{Holders: heapguard.New()})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Stop()

	for _, cause := range guard.Status().Causes() {
		if h := cause.Suspect.Holder; h != nil {
			fmt.Println(h.Name, "has gained", h.Entries, "entries")
		}
	}
	// Output:
}
