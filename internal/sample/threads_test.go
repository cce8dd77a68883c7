package sample

import (
	"testing"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

func TestOnlyGoHasALimitOfThreads(t *testing.T) {
	for notGo, want := range map[bool]float64{false: maxThreads, true: 0} {
		process := self.Open(nil)
		process.NotGo = notGo
		var s model.Sample
		New(Config{Target: process, Speedup: 1}).Take(0, &s)
		if got := s.Readings[model.ThreadsIndex]; process.Close() != nil || !got.Known || got.Limit != want {
			t.Errorf("got %+v, want the limit %v", got, want)
		}
	}
}
