package manifest

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"agentflow/internal/run/contract"
	"agentflow/internal/toolchain"
)

var update = flag.Bool("update", false, "write agentflow.schema.json")

const schemaPath = "../agentflow.schema.json"

type object = map[string]any

// A generator turns the decoder's field tables into a schema. Descriptions come
// from the table in the docs, so a field cannot be accepted undocumented.
type generator struct {
	t    *testing.T
	docs string
}

func (g generator) description(name string) string {
	row := regexp.MustCompile("(?m)^\\| `" + regexp.QuoteMeta(name) + "` \\| (.*?) \\|").FindStringSubmatch(g.docs)
	if row == nil {
		g.t.Fatalf("docs/manifest.md has no row for %s", name)
	}
	return row[1]
}

func (g generator) mapping(prefix string, fields []field) object {
	properties := object{}
	for _, f := range fields {
		if s := g.shape(f); s != nil {
			s["description"] = g.description(prefix + f.name)
			properties[f.name] = s
		}
	}
	return object{"type": []string{"object", "null"}, "additionalProperties": false, "properties": properties}
}

func ref(name string) object { return object{"$ref": "#/$defs/" + name} }

func listOf(entry object) object {
	return object{"anyOf": []object{{"type": []string{"array", "null"}, "items": entry}, entry}}
}

func (g generator) shape(f field) object {
	switch s := f.shape.(type) {
	case pinnedImage:
		return object{"type": "string", "pattern": `^[^@ ]+@sha256:[0-9a-f]{64}$`}
	case topOnly:
		return nil
	case formatVersion:
		return object{"const": version}
	case predicates:
		return listOf(ref("predicate"))
	case word, owner, template:
		return ref("text")
	case boolean:
		return object{"type": "boolean"}
	case count:
		return object{"type": "integer", "minimum": 1}
	case size:
		return object{"$ref": "#/$defs/size", "not": object{"const": 0}}
	case duration:
		return ref("duration")
	case choice:
		return object{"enum": s.among}
	case provider:
		return object{"enum": s.among}
	case argv:
		return ref("argv")
	case variables:
		return listOf(ref("variable"))
	case inputs:
		return listOf(ref("input"))
	case list:
		entries := map[string]string{"write": "path", "read": "path", "scratch": "path", "hide": "pattern", "home": "path", "skills": "skill",
			"toolchains": "toolchain", "packages": "toolchain", "network": "host"}
		if entry, ok := entries[f.name]; ok {
			return listOf(ref(entry))
		}
		return listOf(ref("text"))
	case group:
		return g.mapping(f.name+".", s.fields)
	case stages:
		stage := g.mapping("", s.m.stageFields())
		for name := range stage["properties"].(object) {
			stage["properties"].(object)[name] = object{"$ref": "#/properties/" + name}
		}
		return object{"type": []string{"object", "null"}, "additionalProperties": stage}
	}
	g.t.Fatalf("no schema for the shape %T", f.shape)
	return nil
}

func (g generator) schema() object {
	// The decoder takes a scalar by its text, so true and 10 are text too.
	scalar := []string{"string", "number", "boolean"}
	text := func(pattern string) object { return object{"type": scalar, "pattern": pattern} }
	kinds := object{}
	for _, name := range contract.Names() {
		kinds[name] = ref("text")
		if p, _ := contract.New(name, ""); p.Kind == contract.Exit {
			kinds[name] = listOf(ref("text"))
		}
	}
	s := g.mapping("", Default().topFields())
	s["$schema"], s["title"], s["type"] = "https://json-schema.org/draft/2020-12/schema", FileName, "object"
	s["$defs"] = object{
		"text":      text(`\S`),
		"path":      text(`^([^*?]+|([^*?]*/)?(\*\*/\*|\*\*?))$`),
		"toolchain": object{"enum": toolchain.Names()},
		"host":      text(`^[^/ ]+$`),
		"pattern":   text(`^([^{}\\]|\\.)+$`),
		"skill":     object{"type": scalar, "pattern": `^[^/]+$`, "not": object{"enum": []string{".", ".."}}},
		"variable": object{"anyOf": []object{
			{"type": "string", "pattern": `^[A-Za-z_][A-Za-z0-9_]*(=|$)`, "not": object{"pattern": `^(HOME|TMPDIR|PATH|PWD|AGENTFLOW_[^=]*)(=|$)`}},
			{"type": "object", "additionalProperties": object{"type": scalar}},
		}},
		"size":     object{"type": []string{"integer", "string"}, "minimum": 0, "pattern": `^(0|[1-9][0-9]*) ?(([KkMmGg][Ii]?)?[Bb])?$`},
		"duration": object{"type": "string", "pattern": `^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+$`, "not": object{"pattern": `^[^1-9]*$`}},
		"argv": object{"anyOf": []object{
			{"type": []string{"array", "null"}, "prefixItems": []object{ref("text")}, "items": object{"type": scalar}},
			ref("text"),
		}},
		"predicate": object{"anyOf": []object{
			{"type": "string", "pattern": `[:=]|^(output|exit|report( progress)?)$`},
			{"type": "object", "additionalProperties": false, "properties": kinds},
		}},
		"input": object{"anyOf": []object{ref("path"), {
			"type": "object", "additionalProperties": false, "required": []string{"path"},
			"properties": object{"path": ref("path"), "bytes": ref("size")},
		}}},
	}
	return s
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestSchemaIsCurrent(t *testing.T) {
	want, err := json.MarshalIndent(generator{t, string(readFile(t, "../docs/manifest.md"))}.schema(), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile(schemaPath, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(readFile(t, schemaPath), want) {
		t.Error("agentflow.schema.json is stale; run: go generate ./manifest")
	}
}

func TestSchemaAgreesWithDecoder(t *testing.T) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(readFile(t, schemaPath), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	check := func(text string, want bool) {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		_, decoded := Parse(FileName, []byte(text))
		if validated := resolved.Validate(value); (decoded == nil) != want || (validated == nil) != want {
			t.Errorf("%s\nshould be valid: %v\ndecoder: %v\nschema: %v", text, want, decoded, validated)
		}
	}
	good := []string{
		full, "{}", "command: [true]", "command: make test", `command: [echo, ""]`, "write:", "wait:", "inputs: {path: a, bytes: 2KiB}",
		"image: debian:13@sha256:" + strings.Repeat("0f", 32),
		"budget: {input_bytes: 1048576}", "wait: {deadline: 1h30m, silence: 0.5s}", `hide: '\{a\}'`,
		"wait: {success: [{exit: [0, 1]}, 'file:a'], progress: [output, report], failure: {tcp: 80}, cleanup: ops}",
	}
	for _, example := range strings.Split(string(readFile(t, "../docs/manifest.md")), "```yaml\n")[1:] {
		text, _, _ := strings.Cut(example, "```")
		good = append(good, text)
	}
	for _, text := range good {
		check(text, true)
	}
	for _, c := range refusals() {
		check(c.text, false)
	}
}
