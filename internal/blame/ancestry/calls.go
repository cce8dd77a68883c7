package ancestry

import (
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
)

// A Kind is something that system calls acquire and release.
type Kind uint16

// The kinds. Several can be joined with |.
const (
	File     Kind = 1 << iota
	Pipe          // from os.Pipe
	Inotify       // seen when a watch is added
	Eventfd       // from unix.Eventfd
	Dialled       // a connected socket
	Bound         // a listener, or a UDP socket
	Accepted      // an inbound socket
	Child         // a process
	Mapping       // from mmap

	osFile = File | Pipe | Inotify | Eventfd
	socket = Dialled | Bound | Accepted
)

// A call is the meaning of a system call. A trace gives no number, argument or
// result, so it is read from the names of the functions that made it.
type call struct {
	acquires, releases Kind
	weight             float64
	// tentative marks an os.OpenFile, which succeeded if a call that confirms
	// comes next.
	tentative, confirms bool
	// sends marks a write to a connection, and pooled a dial by a pool.
	sends, pooled bool
	// cFunction is the name of the C function, if it is a call of one.
	cFunction string
}

func classify(s *code.Stack) call {
	inner := s.Inner()
	if len(inner) == 0 {
		return call{}
	}
	if name := cFunctionOf(inner); name != "" {
		return call{cFunction: name}
	}
	through := func(prefixes ...string) bool {
		for _, f := range inner {
			for _, prefix := range prefixes {
				if strings.HasPrefix(f.Function, prefix) {
					return true
				}
			}
		}
		return false
	}
	switch name := callName(inner); {
	case name == "readlen" && through("syscall.forkExec"):
		return call{acquires: Child, weight: 1}
	case name == "wait4", name == "waitid" && through("os.(*Process).pidfdWait"):
		return call{releases: Child}
	case name == "mmap":
		return call{acquires: Mapping, weight: 1}
	case name == "munmap":
		return call{releases: Mapping}
	case name == "write" && through("net.(*conn).Write"):
		return call{sends: !fromPool(s)}
	case name == "connect":
		return call{acquires: Dialled, weight: 1, pooled: fromPool(s)}
	case through("os/exec.", "os.StartProcess", "os.ReadFile", "os.WriteFile", "os.ReadDir", "os.RemoveAll"):
		return call{} // these close what they open
	default:
		return descriptorCall(name, through)
	}
}

func descriptorCall(name string, through func(...string) bool) call {
	switch name {
	case "openat", "open", "openat2", "memfdcreate":
		return call{acquires: File, weight: 1, tentative: through("os.openFileNolog")}
	case "fcntl":
		if through("os.Pipe") {
			return call{acquires: Pipe, weight: 0.5} // two calls for each end
		}
		return call{confirms: through("os.newFile")}
	case "inotifyaddwatch":
		return call{acquires: Inotify, weight: 1}
	case "eventfd":
		return call{acquires: Eventfd, weight: 1}
	case "bind":
		if through("net.(*netFD).dial") {
			return call{} // connect follows
		}
		return call{acquires: Bound, weight: 1}
	case "accept4", "accept":
		return call{acquires: Accepted, weight: 1}
	case "close":
		switch {
		case through("net."):
			return call{releases: socket}
		case through("os."):
			return call{releases: osFile}
		}
		return call{releases: osFile | socket}
	}
	return call{}
}

// callName returns the lower-case name of the system call.
func callName(inner []code.Frame) string {
	for _, f := range inner {
		pkg := code.Package(f.Function)
		name := strings.ToLower(strings.TrimPrefix(f.Function, pkg+"."))
		switch {
		case pkg == "runtime", strings.HasPrefix(name, "syscall"):
			continue
		case pkg == "syscall", pkg == "golang.org/x/sys/unix", pkg == "internal/syscall/unix":
			return name
		}
		break
	}
	return ""
}
