package leakguard

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/restart"
	"github.com/leakguard/go-leakguard/internal/testrig/apitest"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestReferenceHasEachOptionWithItsDefault(t *testing.T) {
	_, section, _ := strings.Cut(readText(t, "../docs/reference.md"), "## Options")
	section, _, _ = strings.Cut(section, "\n## ")
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\S+)` \\| (.*?) \\|").FindAllStringSubmatch(section, -1) {
		documented[row[1]] = row[2]
	}

	opts, _ := Options{}.withDefaults()
	actual := map[string]string{}
	for prefix, group := range map[string]reflect.Value{"": reflect.ValueOf(opts), "Restart.": reflect.ValueOf(opts.Restart)} {
		for field, value := range group.Fields() {
			text := fmt.Sprint(value)
			if d, ok := reflect.TypeAssert[time.Duration](value); ok {
				text = human.Duration(d)
			}
			if value.IsZero() && value.Kind() != reflect.Bool {
				text = "none"
			}
			actual[prefix+field.Name] = text
		}
	}
	delete(actual, "Restart")
	actual["Logger"], actual["Restart.TerminationLog"] = "`slog.Default()`", "`"+restart.DefaultTerminationLog+"`"
	actual["MaxEvidenceBytes"] = human.Bytes(float64(opts.MaxEvidenceBytes))
	if !maps.Equal(documented, actual) {
		t.Errorf("documented: %v\nactual:     %v", documented, actual)
	}
}

func TestReferenceHasEachName(t *testing.T) {
	reference, found := readText(t, "../docs/reference.md"), 0
	sources, _ := filepath.Glob("../internal/model/*.go")
	for _, source := range sources {
		for _, match := range regexp.MustCompile(`(?m)^\t\w+ +(?:Resource|Verdict|EventKind|RestartState|Ending) = "(.*)"`).FindAllStringSubmatch(readText(t, source), -1) {
			if found++; !strings.Contains(reference, "`"+match[1]+"`") {
				t.Errorf("the reference lacks %q", match[1])
			}
		}
	}
	for name := range new(settings).variables() {
		if !strings.Contains(reference, "| "+name+" |") {
			t.Errorf("the reference lacks %s", name)
		}
	}
	if found < 20 {
		t.Errorf("found only %d names", found)
	}
}

func TestJSONKeysAreAsRecorded(t *testing.T) {
	apitest.Check(t, "../api/json.txt", apitest.JSONKeys(reflect.TypeFor[Status](), reflect.TypeFor[Event](), reflect.TypeFor[Point](), reflect.TypeFor[Cause]()))
}
