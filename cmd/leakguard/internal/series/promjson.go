package series

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// jsonStart returns where the content begins, after any code fence or comments.
func jsonStart(head string) (offset int) {
	for line := range strings.Lines(head) {
		if !isDecoration(strings.TrimSpace(line)) {
			break
		}
		offset += len(line)
	}
	return offset
}

func isJSON(head string) bool {
	s := strings.TrimSpace(head[jsonStart(head):])
	s = strings.TrimSpace(strings.TrimPrefix(s, "["))
	rest, ok := strings.CutPrefix(s, "{")
	rest = strings.TrimSpace(rest)
	return s == "]" || ok && (rest == "" || rest[0] == '"' || rest[0] == '}')
}

// A response is the JSON of Prometheus's range queries while it is being read.
type response struct {
	*input
	from    *text
	decoder *json.Decoder
	query   string // says what a series without a name measures

	hasResult           bool
	errorType, errorMsg string
}

// readJSON reads one or more responses, or just their lists of results.
func (in *input) readJSON(from *text, query string) error {
	start := int64(jsonStart(from.head))
	if _, err := io.CopyN(io.Discard, from, start); err != nil {
		return err
	}
	r := response{input: in, from: from, decoder: json.NewDecoder(from), query: query}
	for r.decoder.More() && !r.atFence() {
		err := r.value(0)
		switch syntax, bad := errors.AsType[*json.SyntaxError](err); {
		// Go 1.27 tells of some early ends only in a syntax error's text.
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), bad && syntax.Error() == "unexpected end of JSON input":
			return errors.New("the JSON is cut short")
		case bad:
			return fmt.Errorf("bad JSON near byte %d: %w", start+r.decoder.InputOffset(), err)
		case err != nil:
			return err
		}
	}
	// More hides a failed read.
	if _, err := r.decoder.Token(); !errors.Is(err, io.EOF) && !r.atFence() {
		return cmp.Or(err, errors.New("bad JSON after the response"))
	}
	if r.errorMsg != "" {
		return fmt.Errorf("the server said: %s: %s", cmp.Or(r.errorType, "error"), r.errorMsg)
	}
	if !r.hasResult {
		return errNotARange
	}
	return nil
}

var errNotARange = errors.New("this JSON is not the answer to a Prometheus range query, which has data.result with a metric and values for each series")

func (r *response) atFence() bool {
	var next [16]byte
	n, _ := r.decoder.Buffered().Read(next[:]) // from memory, so it can only be short
	return bytes.HasPrefix(bytes.TrimSpace(next[:n]), []byte("```"))
}

// value reads a response, its data or its result.
func (r *response) value(depth int) error {
	open, err := r.decoder.Token()
	if err != nil || open == nil {
		return err
	}
	if _, ok := open.(json.Delim); !ok || depth > 2 {
		return errNotARange
	}
	r.hasResult = r.hasResult || open == json.Delim('[')
	for r.decoder.More() {
		r.from.allow(maxJSONSeries)
		if open == json.Delim('[') {
			err = r.result()
		} else {
			err = r.member(depth)
		}
		if err != nil {
			return err
		}
	}
	_, err = r.decoder.Token()
	return err
}

func (r *response) member(depth int) error {
	key, err := r.decoder.Token()
	if err != nil {
		return err
	}
	switch key {
	case "data", "result":
		return r.value(depth + 1)
	case "error":
		return r.decoder.Decode(&r.errorMsg)
	case "errorType":
		return r.decoder.Decode(&r.errorType)
	case "warnings", "infos":
		var warnings []string
		err := r.decoder.Decode(&warnings)
		for _, w := range warnings {
			r.note("the server warns: %s", w)
		}
		return err
	}
	return r.decoder.Decode(new(json.RawMessage))
}

func (r *response) result() error {
	var s struct {
		Metric                    map[string]string
		Values, Value, Histograms json.RawMessage
	}
	err := r.decoder.Decode(&s)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		return errNotARange
	}
	switch {
	case err != nil:
		return err
	case s.Histograms != nil:
		r.note("left out histogram samples")
	case s.Values == nil && s.Value != nil && s.Metric != nil:
		return errors.New("this is an instant query's answer, with one sample for each series; ask /api/v1/query_range")
	case s.Values == nil:
		return errNotARange
	}
	name := s.Metric["__name__"]
	delete(s.Metric, "__name__")
	h := hintOf(name)
	if name == "" {
		h = queryHint(r.query)
	}
	d, err := r.open(name, s.Metric, h)
	if d == nil || s.Values == nil || string(s.Values) == "null" {
		return err
	}
	return r.samples(d, s.Values)
}

// queryHint reads a query for its resource. Arithmetic may have changed the unit.
func queryHint(query string) hint {
	h := hintOf(query)
	h.weak = query == ""
	if strings.Contains(query[strings.LastIndex(query, "}")+1:], "*") {
		h.unit = unit{}
	}
	return h
}

// samples reads [[time, "value"], ...], which is known to be valid JSON.
// Decoding it through reflection would take several times as long.
func (r *response) samples(d *draft, values []byte) error {
	const space = " \t\n"
	rest, ok := bytes.CutPrefix(values, []byte("["))
	scale := r.scale(d.hint.unit)
	for ok {
		if rest = bytes.TrimLeft(rest, space+","); string(rest) == "]" {
			return nil
		}
		var pair []byte
		if pair, rest, ok = bytes.Cut(rest, []byte("]")); !ok || len(pair) == 0 || pair[0] != '[' {
			break
		}
		when, value, _ := bytes.Cut(pair[1:], []byte(","))
		when, value = bytes.Trim(when, space+`"`), bytes.Trim(value, space+`"`)
		t, timeErr := strconv.ParseFloat(string(when), 64)
		if t >= lastTime {
			t, _ = unixSeconds(t)
		}
		v, err := strconv.ParseFloat(string(value), 64)
		switch {
		case timeErr != nil || !(t > 0 || string(when) == "0"):
			return fmt.Errorf("the sample %s has no time", quote(string(pair)+"]"))
		case err == nil && math.Abs(v) <= quantity.MaxValue:
			if err := r.add(d, t, v*scale); err != nil {
				return err
			}
		case len(value) > 0 && isMissing(string(value)):
			r.missing++
		default:
			return fmt.Errorf("the sample %s has no number", quote(string(pair)+"]"))
		}
	}
	return errNotARange
}
