package cases

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func keptFiles() zoo.Case {
	return zoo.Case{
		Name:  "files",
		About: "files are opened and kept, and some deleted; a busier writer opens and closes its own",
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			s := spool{dir: e.Scratch}
			e.Every(2*time.Second, s.rotate)
			e.Every(time.Second, times(5, func(context.Context) error { return saveCheckpoint(e.Scratch) }))
			return nil
		},
	}
}

// A spool writes numbered segments, and keeps the handle of each.
type spool struct {
	dir      string
	segments []*os.File
}

func (s *spool) rotate(context.Context) error {
	const retained = 100
	n := len(s.segments)
	segment, err := os.Create(filepath.Join(s.dir, fmt.Sprintf("segment-%06d.log", n))) //zoo:guilty
	if err != nil {
		return err
	}
	s.segments = append(s.segments, segment)
	if n < retained {
		return nil
	}
	return os.Remove(s.segments[n-retained].Name())
}

//zoo:innocent
func saveCheckpoint(dir string) error {
	f, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("checkpoint-%d.json", rand.N(20))), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString("{}")
	return errors.Join(err, f.Close())
}
