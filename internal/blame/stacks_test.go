package blame_test

import (
	"context"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
)

// watch and reconnect call each other for as long as the process lives.
func watch(ctx context.Context, turn int) byte {
	var buffer [4 << 10]byte
	buffer[turn%len(buffer)] = reconnect(ctx, turn) // guilty
	return buffer[(turn+1)%len(buffer)]
}

func reconnect(ctx context.Context, turn int) byte {
	if turn%20 == 0 {
		time.Sleep(10 * ms)
	}
	if ctx.Err() != nil {
		return 0
	}
	return watch(ctx, turn+1) // guilty
}

func TestFunctionsThatCallEachOtherForEver(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.work.Go(func() { watch(s.ctx, 0) })
	s.wantGuilty(s.first(memory, "repeat and do not return"), "goroutine stacks", "make that a loop")
}
