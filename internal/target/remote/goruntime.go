package remote

import (
	"cmp"
	"errors"

	"github.com/leakguard/go-leakguard/internal/target"
)

type goRuntime struct{}

func (p *Process) attach() (*goRuntime, error) {
	return nil, cmp.Or(p.Denied, p.binary.err, errors.New("the Go runtime is not read from outside"))
}

func (*goRuntime) fill(*target.Target) {}
