package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/tools/manual"
)

func compatDir(parts ...string) string {
	return filepath.Join(testenv.ModuleRoot(), "testdata", "compat", filepath.Join(parts...))
}

// A shape is a set of fields with their types, such as ".runs[].live: bool".
type shape map[string]bool

// read adds the fields of a series of JSON values.
func (s shape) read(text string) error {
	for values := json.NewDecoder(strings.NewReader(text)); ; {
		var value any
		if err := values.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.add("", value)
	}
}

func (s shape) add(path string, value any) {
	switch v := value.(type) {
	case nil: // It promises nothing.
	case map[string]any:
		// What a journal's data holds depends on its event.
		if event, ok := v["event"].(string); ok {
			path += "(" + event + ")"
		}
		s[path+": object"] = true
		for key, field := range v {
			s.add(path+"."+key, field)
		}
	case []any:
		s[path+": list"] = true
		for _, item := range v {
			s.add(path+"[]", item)
		}
	default:
		s[fmt.Sprintf("%s: %T", path, v)] = true
	}
}

// lacks lists the fields of other that s does not have.
func (s shape) lacks(other shape) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(other)), func(field string) bool { return s[field] })
}

func shapeOf(tb testing.TB, text string) shape {
	s := shape{}
	check(tb, s.read(text))
	return s
}

func TestAShapeMayOnlyGrow(t *testing.T) {
	const stored = `{"runs": [{"live": true, "next": null}]} {"event": "kept", "data": 1}`
	for today, lost := range map[string]string{
		`{"runs": [{"live": false, "new": 1}]} {"event": "kept", "data": 2}`: "",
		`{"runs": [{"alive": true}]} {"event": "kept", "data": 1}`:           ".runs[].live: bool",
		`{"runs": [{"live": "yes"}]} {"event": "kept", "data": 1}`:           ".runs[].live: bool",
		`{"runs": null} {"event": "kept", "data": 1}`:                        ".runs: list, .runs[].live: bool, .runs[]: object",
		`{"runs": [{"live": true}]} {"event": "saved", "data": 1}`:           "(kept).data: float64, (kept).event: string, (kept): object",
	} {
		want(t, today, strings.Join(shapeOf(t, today).lacks(shapeOf(t, stored)), ", "), lost)
	}
}

func TestEveryCommandHasAStoredJSONExample(t *testing.T) {
	printed := printedExamples(t)
	for _, cmd := range manual.Commands(new(app).root()) {
		if cmd.HasSubCommands() || !cmd.Runnable() || strings.HasPrefix(cmd.CommandPath(), "agentflow completion") {
			continue
		}
		name := strings.Join(strings.Fields(cmd.CommandPath())[1:], "-")
		if text, _ := os.ReadFile(compatDir("json", name+"@1.json")); !printed[name] || !shapeOf(t, string(text))[".version: float64"] {
			t.Errorf("%s has no stored JSON with a version; add `example %s` to a script in testdata/compat/write, and run make compat", cmd.CommandPath(), name)
		}
	}
}

func TestEveryStoredExampleIsStillCompared(t *testing.T) {
	printed := printedExamples(t)
	for _, file := range filesIn(t, compatDir("json")) {
		if name, _, _ := strings.Cut(file, "@"); !printed[name] {
			t.Errorf("no script in testdata/compat/write prints %s", file)
		}
	}
}

func printedExamples(t *testing.T) map[string]bool {
	names := map[string]bool{}
	for _, script := range filesIn(t, compatDir("write")) {
		text, err := os.ReadFile(compatDir("write", script))
		check(t, err)
		for line := range strings.Lines(string(text)) {
			if name, ok := strings.CutPrefix(line, "example "); ok {
				names[strings.TrimSpace(name)] = true
			}
		}
	}
	return names
}
