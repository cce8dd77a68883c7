package profiles

import (
	"regexp"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// In a dump each call is a line with its function and arguments, and then one with its place.
var (
	placeLine   = regexp.MustCompile(`^(.+?):(\d+)(?: \+0x[0-9a-f]+)?(?: fp=.*)?$`)
	creatorLine = regexp.MustCompile(`^created by (.+?)(?: in goroutine \d+)?$`)
)

// waitingIn has the runtime's function for each state. A dump shows the state in the place of those frames.
var waitingIn = map[string]string{
	"chan send": "runtime.chansend", "chan receive": "runtime.chanrecv", "select": "runtime.selectgo", "select (no cases)": "runtime.block",
	"chan send (nil chan)": "runtime.chansend", "chan receive (nil chan)": "runtime.chanrecv",
}

// A dumped is one goroutine of a dump.
type dumped struct {
	frames  []model.Frame
	creator model.Frame
}

// readDump reads the goroutines from the header that l is at. It keeps no argument or label.
func (p *Profile) readDump(l *lines) error {
	var g dumped
	var previous string
	groups, seen := map[uint64]int{}, map[int64]bool{}
	for more := true; more; more = l.next() {
		if header := dumpHeader.FindStringSubmatch(l.text); header != nil {
			id := number(header[1])
			if seen[id] && id != 0 { // each thread has a goroutine 0
				return errSeveral
			}
			if err := p.addDumped(g, groups); err != nil {
				return err
			}
			seen[id], g = true, dumped{frames: g.frames[:0]}
			if state, _, _ := strings.Cut(header[2], " labels:"); waitingIn[state] != "" {
				g.frames = append(g.frames, model.Frame{Function: waitingIn[state]})
			}
		} else if place := placeLine.FindStringSubmatch(l.text); place != nil {
			g.add(previous, model.Frame{File: place[1], Line: int(number(place[2]))})
		}
		if l.text != "" {
			previous = l.text
		}
	}
	return p.addDumped(g, groups)
}

// add takes the line before a place. After the creator come only the stacks of ancestors.
func (g *dumped) add(call string, at model.Frame) {
	if g.creator.Function != "" || len(g.frames) == maxFrames {
		return
	}
	if creator := creatorLine.FindStringSubmatch(call); creator != nil {
		at.Function = creator[1]
		g.creator = at
	} else if arguments := strings.LastIndexByte(call, '('); arguments > 0 && strings.HasSuffix(call, ")") {
		if at.Function = call[:arguments]; !code.IsWrapper(at) {
			g.frames = append(g.frames, at)
		}
	}
}

// addDumped counts a goroutine in its group, unless it is one of the runtime's own, which only a crash shows.
func (p *Profile) addDumped(g dumped, groups map[uint64]int) error {
	if code.IsRuntimes(g.frames) {
		return nil
	}
	key := code.Hash("", append(g.frames, g.creator)...)
	if i, known := groups[key]; known {
		p.Goroutines[i].Count++
		return nil
	}
	stack, err := p.stack(g.frames...)
	if err != nil {
		return err
	}
	creator, err := p.stack(g.creator)
	groups[key], p.Goroutines = len(p.Goroutines), append(p.Goroutines, target.GoroutineGroup{Stack: stack, Creator: creator, Count: 1})
	return err
}
