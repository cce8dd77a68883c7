//go:build inside

package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"strconv"

	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/heapguard"
)

func init() {
	speedup, err := strconv.ParseFloat(os.Getenv("SPEEDUP"), 64)
	check(err)
	guard, err := leakguard.Start(context.Background(), leakguard.Options{Speedup: speedup, Holders: heapguard.New(), Logger: slog.New(slog.DiscardHandler)})
	check(err)
	commands["status"] = func() string {
		text, err := json.Marshal(guard.Status())
		check(err)
		return string(text)
	}
}
