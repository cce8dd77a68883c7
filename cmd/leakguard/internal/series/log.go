package series

import (
	"bufio"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// A program is one whose output people log.
type program struct {
	name    string
	line    *regexp.Regexp // gives it away
	instead string         // what to log instead, if it is not read
}

const logProcess = "log one process, as with pidstat -r -p PID 60"

var programs = []program{
	{"kubectl top", regexp.MustCompile(`(?m)^[^;|\n]*\S[ \t]+\d+m[ \t]+(\d+%[ \t]+)?[\d.]+[KMGT]i\b[^;|\n]*$`), ""},
	{"docker stats", regexp.MustCompile(`(?m)^[^;|,\t\n]* MEM USAGE / LIMIT`), ""},
	{"pidstat", regexp.MustCompile(` (PID|TGID) .* majflt/s +VSZ +RSS `), ""},
	{"top", regexp.MustCompile(`\bPID .* RES .*COMMAND`), ""},
	{"ps", regexp.MustCompile(`\b(PID (.* )?RSS|RSS (.* )?PID) (.* )?(COMMAND|CMD)|(?m)^ *(PID [ A-Z%]*RSS|RSS [ A-Z%]*PID)\b`), ""},
	{"docker stats as JSON", regexp.MustCompile(`"MemUsage": ?"`), "log date and then docker stats --no-stream, in a loop"},
	{"top, ps or pidstat without resident memory", regexp.MustCompile(`\bPID +\S.* (COMMAND|Command|CMD)\b`), logProcess},
	{"vmstat", regexp.MustCompile(` swpd +free `), logProcess},
	{"sar", regexp.MustCompile(` kbmemfree +kb`), "export it with sadf -d -- -r"},
	{"jstat", regexp.MustCompile(` YGC +YGCT `), "log with jstat -gc -t, and choose the old generation with --series OU --unit KiB"},
	{"free", regexp.MustCompile(`total +used +free .*\nMem:`), logProcess},
}

// programOf finds the program that printed the head, if any.
func programOf(head string) *program {
	head = Tidy(head[:min(len(head), chunk)])
	if i := slices.IndexFunc(programs, func(p program) bool { return p.line.MatchString(head) }); i >= 0 {
		return &programs[i]
	}
	return nil
}

var (
	// dockerHeader gives docker's header as many fields as its rows, as far as the memory.
	dockerHeader = strings.NewReplacer("CONTAINER ID", "ID", " % ", "% ", "MEM USAGE", "RSS")
	labelColumns = map[string]string{
		"NAMESPACE": "namespace", "POD": "pod", "NAME": "pod", "CONTAINER": "container",
		"PID": "pid", "TGID": "pid", "COMMAND": "process", "Command": "process", "CMD": "process",
	}
)

const memoryColumns = "MEMORY(bytes) RES RSS"

// A programLog is the output of a program run in a loop, while it is being read.
// It is a long table whose header and times stand between its rows.
type programLog struct {
	table
	program     string
	memory, pid int  // columns, after any time; pid may be -1
	stamped     bool // each row begins with its time
	round       int  // counts the times

	skipped, firstSkipped int
}

func (in *input) readLog(from *text, program string) error {
	l := programLog{table: table{input: in, groups: map[string][]*draft{}}, program: program, round: 1}
	l.values = []*column{{metric: "memory", hint: hintOf("memory (bytes)"), headUnit: unit{Bytes: true}}}
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, chunk), 2*headBytes)
	for line := 1; lines.Scan() || lines.Err() != nil; line++ {
		before := in.points + l.round
		if err := cmp.Or(lines.Err(), l.readLine(row{line, strings.Fields(Tidy(lines.Text()))})); err != nil {
			return fmt.Errorf("%s output, line %d: %w", program, line, err)
		} else if in.points+l.round > before {
			from.allow(MaxLine)
		}
	}
	// top and pidstat always print summaries.
	if l.skipped > 0 && l.pid < 0 {
		in.note("skipped %s with neither a time nor a sample, first line %d", plural(l.skipped, "line"), l.firstSkipped)
	}
	return nil
}

func (l *programLog) readLine(r row) error {
	if l.width == 0 && l.program == "kubectl top" {
		l.supplyHeader(r.cells)
	}
	if l.width > 0 && len(r.cells) >= l.width {
		when, cells := l.cutTime(r.cells, len(r.cells)-l.width)
		// Among rows with times, one without is a summary.
		if v, ok := l.memoryIn(cells); ok && (when != "" || !l.stamped) {
			l.stamped = when != ""
			return cmp.Or(l.tick(when), l.sample(row{cells: cells}, v))
		}
	}
	s := strings.Join(r.cells, " ")
	when, header := strings.Trim(s, "-=#*[]: "), strings.Fields(dockerHeader.Replace(strings.TrimPrefix(s, "# ")))
	if start := slices.IndexFunc(header, func(f string) bool { return labelColumns[f] != "" || among(f, "UID USER "+memoryColumns) }); start >= 0 {
		if when, header = l.cutTime(header, start); header[0] != "TIME" && is(header[0], "date time timestamp") {
			header = header[1:]
		}
		l.setHeader(header)
	} else if strings.HasPrefix(s, "top - ") {
		when = r.cells[2]
	} else if i := strings.LastIndex(when, ": "); i >= 0 && !looksLikeTime(when) { // "Time: ..."
		when = when[i+2:]
	}
	if when == "" || looksLikeTime(when) {
		return l.tick(when)
	} else if !isDecoration(s) {
		l.skipped, l.firstSkipped = l.skipped+1, cmp.Or(l.firstSkipped, r.line)
	}
	return nil
}

// setHeader finds the columns of the rows below. Rows without memory get no width, and are passed over.
func (l *programLog) setHeader(header []string) {
	l.memory = slices.IndexFunc(header, func(f string) bool { return among(f, memoryColumns) })
	l.pid, l.labels, l.width = max(slices.Index(header, "PID"), slices.Index(header, "TGID")), nil, l.memory+1
	for i, f := range header {
		if f == "NAME" && (l.program == "docker stats" || slices.Contains(header, "POD")) {
			f = "CONTAINER"
		}
		if labelColumns[f] != "" && l.memory >= 0 {
			l.labels, l.width = append(l.labels, &column{index: i, name: labelColumns[f]}), max(l.width, i+1)
		}
	}
}

// supplyHeader stands in for the header that kubectl top --no-headers leaves out.
func (l *programLog) supplyHeader(fields []string) {
	cpu := slices.IndexFunc(fields, func(f string) bool { return f != "m" && strings.TrimLeft(f, "0123456789") == "m" })
	if cpu < 1 || cpu+1 == len(fields) {
		return
	}
	_, names := l.cutTime(fields[:cpu], cpu-1)
	header, ok := map[int]string{1: "NAME", 2: "NAMESPACE NAME", 3: "NAMESPACE POD NAME"}[len(names)]
	if strings.HasSuffix(fields[cpu+1], "%") { // top nodes
		header += " CPU%"
	}
	if ok {
		l.setHeader(strings.Fields(header + " CPU MEMORY(bytes)"))
	}
}

// cutTime takes off the longest time, of at most some fields, that begins a row.
func (l *programLog) cutTime(fields []string, most int) (when string, rest []string) {
	const longest = 7
	for n := min(most, longest); n > 0; n-- {
		when = strings.Trim(strings.Join(fields[:n], " "), ":,[]")
		if (n == 1 || strings.Contains(when, ":")) && (when == l.clock.lastCell || looksLikeTime(when)) {
			return when, fields[n:]
		}
	}
	return "", fields
}

// memoryIn reads a row's memory in bytes. Programs that list processes count in KiB.
func (l *programLog) memoryIn(cells []string) (float64, bool) {
	cell := cells[l.memory]
	if l.pid < 0 {
		n, ok := quantity.ParseNumber(cell)
		return n.Value * n.Unit.Scale(true), ok && n.Unit.Bytes
	}
	if !isDigit(cell[len(cell)-1]) {
		cell += "i" // top's 1.2g
	}
	n, ok := quantity.ParseNumber(cell)
	return n.Value * cmp.Or(n.Unit, l.unit, unit{Power: 1, Binary: true}).Scale(false), ok && strings.Trim(cells[l.pid], "0123456789") == ""
}

func (l *programLog) tick(when string) error {
	// A program's own time of day may follow that of date(1).
	ownTime := l.clock.kind != 0 && l.clock.kind != timeOfDay && when != l.clock.lastCell && stampOf(when).clockOnly()
	if when == "" || ownTime {
		return nil
	} else if _, err := l.clock.parse(when); err != nil {
		return fmt.Errorf("%s %w", quote(when), err)
	}
	l.round++
	return nil
}

func (l *programLog) sample(r row, memory float64) error {
	if err := l.findGroup(r); err != nil {
		return err
	}
	d, timed := l.group[0], l.clock.lastCell != ""
	switch {
	case d == nil, memory == 0 && l.pid >= 0: // left out, or a kernel thread
		return nil
	case !timed && l.opts.Step == 0 && l.skipped > 0:
		return fmt.Errorf("a sample before any time, as line %d cannot be read as one; log date -u +%%FT%%TZ, or give the time between calls with --step", l.firstSkipped)
	case !timed && l.opts.Step == 0:
		return fmt.Errorf("%s prints no times; run date before each call, or give the time between calls with --step", l.program)
	case d.round == l.round && timed:
		return fmt.Errorf("%s comes twice under one time; the line with its time is missing or cannot be read", quote(identityOf(d.Labels)))
	case d.round == l.round:
		l.clock.last, l.round = l.clock.last+l.opts.Step.Seconds(), l.round+1
	}
	d.round = l.round
	return l.add(d, l.clock.last, memory)
}
