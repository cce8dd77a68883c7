package analyze

import (
	"reflect"
	"testing"

	"github.com/leakguard/go-leakguard/internal/testrig/apitest"
)

func TestJSONKeysAreAsRecorded(t *testing.T) {
	apitest.Check(t, "../../../../api/analyze-json.txt", apitest.JSONKeys(reflect.TypeFor[event](), reflect.TypeFor[Group]()))
}
