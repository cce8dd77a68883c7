package series

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	nameExpr  = `[A-Za-z][\w.-]*(?: ?[(\[][\w%]+[)\]])?`
	valueExpr = `(?:[^\s,;|)}\]]|,\d)*(?: (?:[kKMGT]i?B|[bB]ytes|\d\d:[\d:.]+)\b)?`
)

var (
	// pair matches name=value and "Some name: 12 MiB". After a colon, a word is a value only if it ends a clause.
	pair = regexp.MustCompile(`(` + nameExpr + `)"? *= *("(?:[^"\\]|\\.)*"|` + valueExpr + `)|` +
		`\b((?:[A-Z]?[a-z]+ ){0,2}` + nameExpr + `)'? ?: *('[^']*'|\d` + valueExpr + `|[\w.-]+(?:[,;]|$))`)
	// spacedPair matches a name and a number, as in Prometheus's text format.
	spacedPair = regexp.MustCompile(`([A-Za-z_][\w.]*(?:\{.*\})?) (\d` + valueExpr + `) ?`)
	// gcLine matches a collection's number, its seconds since the start, and the live heap after it.
	gcLine = regexp.MustCompile(`gc (\d+) @(\d+\.\d+)s \d+%.* ms cpu, .*(?:->|-\\u003e)(\d+) MB, \d+ MB goal`)
)

// fieldParser reads logs whose figures have names: JSON Lines, logfmt and the like.
// A line is a sample if it has a figure of a resource, or one that --series names.
func (in *input) fieldParser() lineParser {
	measures := map[string]bool{}
	isSample := func(f field) bool {
		if f.cell == "" || !isDigit(f.cell[0]) {
			return false
		} else if _, known := measures[f.name]; !known && len(measures) < MaxSeries {
			// In a log, thread=7 says which one wrote the line.
			h := hintOf(f.name)
			measures[f.name] = is(f.name, genericColumns+" usage used") || in.matching([]string{f.name}) != nil ||
				((h.resource != "" || h.kind == share) && !is(f.name, "thread goroutine fd"))
		}
		return measures[f.name]
	}
	return func(line string) (string, []field, error) {
		when, fields, err := fieldsIn(line)
		if err != nil {
			in.skip(line)
		}
		if !slices.ContainsFunc(fields, isSample) {
			fields = nil
		}
		return when, fields, nil
	}
}

func fieldsIn(line string) (when string, fields []field, err error) {
	if when = timeLine(line); when != "" || isDecoration(line) {
		return when, nil, nil
	}
	if start := jsonObject.FindStringIndex(line); start != nil {
		var object map[string]any
		decoder := json.NewDecoder(strings.NewReader(line[start[0]:]))
		decoder.UseNumber()
		err = decoder.Decode(&object)
		fields, line = flatten(nil, "", object), line[:start[0]]
	}
	words := strings.Fields(line)
	if when, words = cutTime(words, len(words)); when == "" && len(words) > 1 && !strings.Contains(words[0], "=") {
		when, _ = cutTime(words[1:], len(words)) // after a level or a pod's name
	}
	line = strings.Join(words, " ")
	pairs := pair
	if first := strings.IndexAny(line, "{=:"); (first < 0 || line[first] == '{') && spacedPair.ReplaceAllString(line, "") == "" {
		pairs = spacedPair
	}
	for _, m := range pairs.FindAllStringSubmatch(line, -1) {
		if m[1] == "" {
			m = m[2:]
		}
		fields = append(fields, field{m[1], strings.Trim(m[2], `"',;. `)})
	}
	return when, fields, err
}

var jsonObject = regexp.MustCompile(`\{\s*"`)

// flatten names the members of nested objects by their paths. It leaves out lists.
func flatten(fields []field, path string, object map[string]any) []field {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		switch v := object[name].(type) {
		case map[string]any:
			fields = flatten(fields, path+name+".", v)
		case string, json.Number:
			fields = append(fields, field{path + Tidy(name), Tidy(fmt.Sprint(v))})
		}
	}
	return fields
}

// gcParser reads the live heap from the output of GODEBUG=gctrace=1. A process that starts again goes on in the same series.
func gcParser() lineParser {
	var start, last float64
	return func(line string) (string, []field, error) {
		m := gcLine.FindStringSubmatch(line)
		if m == nil {
			return "", nil, nil
		}
		at, _ := strconv.ParseFloat(m[2], 64) // it is digits
		if at < last && len(m[1]) > 1 {
			return "", nil, errors.New("the trace goes back in time with no new start; give each process's trace in a file of its own, in order")
		} else if at < last {
			start += last
		}
		last = at
		return "", []field{{"seconds", strconv.FormatFloat(start+at, 'f', 4, 64)}, {"live heap", m[3] + "MiB"}}, nil
	}
}
