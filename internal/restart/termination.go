package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/describe"
)

// DefaultTerminationLog is where the kubelet looks for the cause of an exit.
const DefaultTerminationLog = "/dev/termination-log"

// openTermination returns nil unless the file is already there, as it is in a pod.
func (r *Restarter) openTermination(ctx context.Context) *os.File {
	ctx, cancel := context.WithTimeout(ctx, terminationTime)
	defer cancel()
	f, _ := contain.NewFunc(func(context.Context) (*os.File, error) {
		return os.OpenFile(cmp.Or(r.TerminationLog, DefaultTerminationLog), os.O_WRONLY, 0)
	}).Call(ctx)
	return f
}

// writeTermination writes in place, since the kubelet bind-mounts the file.
func (r *Restarter) writeTermination(n candidate, cause error) {
	path, flags := r.TerminationLog, os.O_WRONLY|os.O_TRUNC
	if path != "" {
		flags |= os.O_CREATE
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.stepTime(n, terminationTime))
	defer cancel()
	_, err := contain.NewFunc(func(context.Context) (int, error) {
		f, err := os.OpenFile(cmp.Or(path, DefaultTerminationLog), flags, 0o600)
		if err != nil && r.termination != nil {
			f, err = r.termination, r.termination.Truncate(0)
		}
		if path == "" && errors.Is(err, fs.ErrNotExist) {
			return 0, nil // not in a pod
		}
		if err != nil {
			return 0, err
		}
		written, err := f.WriteString(describe.Clip(cause.Error(), describe.MaxMessage) + "\n")
		return written, errors.Join(err, f.Close())
	}).Call(ctx)
	if err != nil {
		r.engine.SetFailure("termination", fmt.Errorf("cannot write the termination message: %w", err))
	}
}
