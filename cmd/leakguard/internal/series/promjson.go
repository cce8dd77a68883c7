package series

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

var errNotARange = errors.New("this JSON is not the answer to a Prometheus range query, nor JSON Lines with a time and a figure such as rss_bytes " +
	"on each line; --series names another figure, and jq -c '.[]' turns a list into lines")

// promJSON matches what only Prometheus's JSON has.
var promJSON = regexp.MustCompile(`"(resultType|errorType)"|"(result|values)"\s*:\s*\[|"metric"\s*:\s*\{`)

// jsonStart matches the beginning of JSON. Its first group is any code fence or comments before it.
var jsonStart = regexp.MustCompile("^((?:\\s*(?:#|//|```|---).*\\n)*)" + `[\[\s]*(\]|\{\s*("|\}|$))`)

// A response is the JSON of Prometheus's range queries while it is being read.
type response struct {
	*input
	decoder *json.Decoder
	query   string // says what a series without a name measures

	errorType, errorMsg string
	hasResult           bool
	values              [][2]figure // reused for each series
}

// A figure is a time or a value, quoted or not.
type figure struct {
	value      float64
	ok, absent bool
}

func (f *figure) UnmarshalJSON(text []byte) error {
	text = bytes.Trim(text, `"`)
	v, err := strconv.ParseFloat(string(text), 64)
	*f = figure{value: v, ok: err == nil && math.Abs(v) <= quantity.MaxValue}
	f.absent = !f.ok && isMissing(string(text))
	return nil
}

// readJSON reads one or more responses, or just their lists of results.
func (in *input) readJSON(from *text, query string) error {
	start, _ := from.from.Discard(len(jsonStart.FindStringSubmatch(from.head)[1])) // the head is buffered
	r := response{input: in, decoder: json.NewDecoder(from), query: query}
	err := r.read(from)
	syntax, bad := errors.AsType[*json.SyntaxError](err)
	_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	// Go 1.27 tells of some early ends only in a syntax error's text.
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), bad && syntax.Error() == "unexpected end of JSON input":
		return errors.New("the JSON is cut short")
	case bad:
		return fmt.Errorf("bad JSON near byte %d: %w", int64(start)+r.decoder.InputOffset(), err)
	case r.errorMsg != "":
		return errors.New("the server said: " + in.redact(cmp.Or(r.errorType, "error")+": "+r.errorMsg))
	case wrongType, err == nil && !r.hasResult:
		return errNotARange
	}
	return err
}

// read steps through the outer objects, and decodes a series at a time: a whole
// month at once would take several times the memory of its points.
func (r *response) read(from *text) error {
	for depth := 0; ; {
		from.allow(maxUnsampled)
		token, err := r.decoder.Token()
		key, isKey := token.(string)
		switch {
		case depth == 0 && err != nil && (errors.Is(err, io.EOF) || strings.Contains(err.Error(), "'`'")): // or a code fence
			return nil
		case token == json.Delim('['):
			depth, r.hasResult = depth+1, true
			for err == nil && r.decoder.More() {
				from.allow(maxUnsampled)
				err = r.result()
			}
		case token == json.Delim('{'):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		case isKey && key != "data" && key != "result":
			err = r.member(key)
		case key == "result": // it may be null
			r.hasResult = true
		}
		if err != nil {
			return err
		}
	}
}

func (r *response) member(key string) error {
	var warnings []string
	var partial bool
	into := map[string]any{"error": &r.errorMsg, "errorType": &r.errorType, "warnings": &warnings, "infos": &warnings, "isPartial": &partial}
	err := r.decoder.Decode(cmp.Or(into[key], any(new(json.RawMessage))))
	for _, w := range warnings {
		r.note("the server warns: %s", r.redact(w))
	}
	if partial {
		r.note("the server marks its answer as partial (isPartial), so series or samples may be missing; ask again when all its stores are up")
	}
	return err
}

func (r *response) result() error {
	s := struct {
		Metric            map[string]string
		Values            [][2]figure
		Value, Histograms json.RawMessage
	}{Values: r.values[:0]}
	switch err := r.decoder.Decode(&s); {
	case err != nil:
		return err
	case s.Histograms != nil:
		r.note("left out histogram samples")
	case len(s.Values) == 0 && s.Metric == nil:
		return errNotARange
	case len(s.Values) == 0 && s.Value != nil:
		return errors.New("this is an instant query's answer, with one sample for each series; ask /api/v1/query_range")
	}
	r.values = s.Values
	name := s.Metric["__name__"]
	delete(s.Metric, "__name__")
	d, err := r.open(name, s.Metric, metricHint(name, r.query))
	if d == nil {
		return err
	}
	scale := r.scale(d.hint.unit)
	for i := 0; i < len(s.Values) && err == nil; i++ {
		t, v := s.Values[i][0], s.Values[i][1]
		if t.value >= lastTime {
			t.value, t.ok = unixSeconds(t.value)
		}
		switch {
		case !t.ok || t.value < 0:
			err = fmt.Errorf("sample %d of %s has no time", i+1, quote(cmp.Or(identityOf(s.Metric), name)))
		case v.ok:
			err = r.add(d, t.value, v.value*scale)
		case v.absent:
			r.missing++
		default:
			err = fmt.Errorf("sample %d of %s has no number", i+1, quote(cmp.Or(identityOf(s.Metric), name)))
		}
	}
	return err
}
