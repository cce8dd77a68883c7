package series

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// A program is one whose output people log.
type program struct {
	name    string
	line    *regexp.Regexp // gives it away
	header  string         // of its rows, if grep has taken that away
	instead string         // what to do instead, if it is not read
}

const (
	logProcess = "log one process, as with pidstat -r -p PID 60"
	compareTwo = "take another some time later, and compare the two with leakguard inspect OLD NEW"
)

var (
	topHeader = regexp.MustCompile(`(?i)\bPID .* RES .*COMMAND`)

	programs = []program{
		{"a pprof profile", regexp.MustCompile(`(?s)\A.{0,64}\x04\x08.\x10|\Aheap profile: \d`), "", compareTwo}, // its first value type
		{"a goroutine dump", regexp.MustCompile(`\A(.*\n){0,8}goroutine (profile: total \d|\d+ .*\[.*\]:)`), "", compareTwo},
		{"kubectl top", regexp.MustCompile(`(?m)^[^;|\n]*\S[ \t]+\d+m[ \t]+(\d+%[ \t]+)?[\d.]+[KMGT]i\b[^;|\n]*$`), "", ""},
		{"docker stats", regexp.MustCompile(`(?m)^[^;|,\t\n]* MEM USAGE / LIMIT`), "", ""},
		{"pidstat", regexp.MustCompile(` (PID|TGID) .* majflt/s +VSZ +RSS `), "", ""},
		{"top", topHeader, "", ""},
		{"ps", regexp.MustCompile(`\b(PID (.* )?RSS|RSS (.* )?PID) (.* )?(COMMAND|CMD)|(?m)^ *(PID [ A-Z%]*RSS|RSS [ A-Z%]*PID)\b`), "", ""},
		{"top", regexp.MustCompile(`\d [RSDI] +[\d.,]+ +[\d.,]+ +\d+:\d\d\S* \S`), "PID USER PR NI VIRT RES SHR S %CPU %MEM TIME+ COMMAND", ""},
		{"ps", regexp.MustCompile(`\d +\d+ (\?|pts/\d+) +[RSDI]\S* +\S+ +\d+:\d\d \S`), "USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND", ""},
		{"the output of top, ps or pidstat without resident memory", regexp.MustCompile(`\bPID +\S.* (COMMAND|Command|CMD)\b`), "", logProcess},
		{"the output of vmstat", regexp.MustCompile(` swpd +free `), "", logProcess},
		{"the output of sar", regexp.MustCompile(` kbmemfree +kb`), "", "export it with sadf -d -- -r"},
		{"the output of jstat", regexp.MustCompile(` YGC +YGCT `), "", "log with jstat -gc -t, and choose the old generation with --series OU --unit KiB"},
		{"the output of free, or top's summary", regexp.MustCompile(`\bMem ?:\s+\d\S*\s+(total,|\d\S*\s+\d)`), "", logProcess},
	}

	// dockerHeader gives docker's header as many words as its rows, as far as the memory.
	dockerHeader = strings.NewReplacer("CONTAINER ID", "ID", " % ", "% ", "MEM USAGE", "RSS")
	// columnNames has the columns that are read. The value is resident memory.
	columnNames = map[string]string{
		"NAMESPACE": "namespace", "POD": "pod", "NAME": "pod", "CONTAINER": "container", "PID": "pid", "TGID": "pid",
		"COMMAND": "process", "Command": "process", "CMD": "process", "MEMORY(bytes)": "value", "RES": "value", "RSS": "value",
	}
)

// programOf finds the program that printed the head, if any.
func programOf(head string) *program {
	head = Tidy(head[:min(len(head), chunk)])
	if i := slices.IndexFunc(programs, func(p program) bool { return p.line.MatchString(head) }); i >= 0 {
		return &programs[i]
	}
	return nil
}

// A programParser reads the output of a program that is run in a loop, where headers and times stand between the rows.
type programParser struct {
	*input
	program string
	names   []string // of the columns after any time, as far as the last that is read
	stamped bool     // each row begins with its time
}

func (in *input) parserFor(p *program) lineParser {
	l := &programParser{input: in, program: p.name}
	l.setHeader(strings.Fields(p.header))
	return l.parse
}

func (l *programParser) parse(line string) (string, []field, error) {
	cells := strings.Fields(line)
	if len(l.names) == 0 && l.program == "kubectl top" {
		l.supplyHeader(cells)
	}
	if slices.Contains(l.names, "value") && len(cells) >= len(l.names) {
		// Among rows with times, one without is a summary.
		when, cells := cutTime(cells, len(cells)-len(l.names))
		if fields := l.fieldsOf(cells); fields != nil && (when != "" || !l.stamped) {
			l.stamped = when != ""
			return when, fields, nil
		}
	}
	if line = strings.Join(cells, " "); topHeader.MatchString(line) {
		line = strings.ToUpper(line)
	}
	when, header := timeLine(line), strings.Fields(dockerHeader.Replace(strings.TrimPrefix(line, "# ")))
	if start := slices.IndexFunc(header, func(f string) bool { return columnNames[f] != "" || among(f, "UID USER") }); start >= 0 {
		if when, header = cutTime(header, start); header[0] != "TIME" && is(header[0], "date time timestamp") {
			header = header[1:]
		}
		l.setHeader(header)
	} else if strings.HasPrefix(line, "top - ") {
		when = timeLine(cells[2])
	} else if when == "" && !among(l.program, "top pidstat") && !isDecoration(line) { // those two always print summaries
		l.skip(line)
	}
	return when, nil, nil
}

// setHeader names the columns of the rows below.
func (l *programParser) setHeader(header []string) {
	l.names = nil
	for i, f := range header {
		if f == "NAME" && (l.program == "docker stats" || slices.Contains(header, "POD")) {
			f = "CONTAINER"
		}
		if name := columnNames[f]; name != "" {
			l.names = append(append(l.names, make([]string, i-len(l.names))...), name)
		}
	}
}

// supplyHeader stands in for the header that kubectl top --no-headers leaves out.
func (l *programParser) supplyHeader(cells []string) {
	cpu := slices.IndexFunc(cells, func(f string) bool { return f != "m" && strings.TrimLeft(f, "0123456789") == "m" })
	if cpu < 1 || cpu+1 == len(cells) {
		return
	}
	_, names := cutTime(cells[:cpu], cpu-1)
	header, ok := map[int]string{1: "NAME", 2: "NAMESPACE NAME", 3: "NAMESPACE POD NAME"}[len(names)]
	if strings.HasSuffix(cells[cpu+1], "%") { // top nodes
		header += " CPU%"
	}
	if ok {
		l.setHeader(strings.Fields(header + " CPU MEMORY(bytes)"))
	}
}

// fieldsOf returns a row's memory and labels, or nil if it has no memory, as a kernel thread has none.
func (l *programParser) fieldsOf(cells []string) []field {
	fields, listsProcesses := []field{{"metric", "memory"}}, slices.Contains(l.names, "pid")
	for i, name := range l.names {
		cell := cells[i]
		if name == "value" && listsProcesses && isDigit(cell[len(cell)-1]) {
			cell += cmp.Or(l.opts.Unit, "KiB")
		} else if name == "value" && listsProcesses {
			cell += "i" // top's 1.2g
		}
		if n, ok := quantity.ParseNumber(cell); (name == "pid" && !ok) || (name == "value" && (!ok || !n.Unit.Bytes || (listsProcesses && n.Value == 0))) {
			return nil
		} else if name != "" {
			fields = append(fields, field{name, cell})
		}
	}
	return fields
}
