package remote

import (
	"os"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/procstat"
)

// sharesLimit reports whether the command's memory counts against the process's limit, as when it is the parent.
func (p *Process) sharesLimit() bool {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil || string(own) != p.identity.cgroups || p.ownGroup == nil {
		return false
	}
	m, err := p.ownGroup.Memory()
	return err == nil && m.Limited
}

// OwnOutlook is where the command's memory is heading. Its heap is small, and reaches its goal in each cycle.
func (p *Process) OwnOutlook() allowance.Outlook {
	if p.ownGroup == nil {
		return allowance.Outlook{}
	}
	m, err := p.ownGroup.Memory()
	if err != nil || !m.Limited {
		return allowance.Outlook{}
	}
	own, _ := new(procstat.RuntimeReader).Read() // a figure that is missing adds nothing
	room := float64(own.HeapGoal - min(own.HeapGoal, own.HeapObjects))
	return allowance.Outlook{
		Limit: float64(m.Limit), KernelLimit: float64(m.Limit), Used: float64(m.Used), Peak: float64(m.Used) + room,
		HeapWeight: 1 + float64(max(own.GOGC, 0))/100, ReachesGoal: true, Collections: own.GCCycles,
		PerCollection: float64(own.HeapGoal - min(own.HeapGoal, own.LiveHeap)), BeforeCollection: room,
	}
}
