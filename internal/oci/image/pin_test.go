package image

import (
	"os"
	"strings"
	"testing"

	"agentflow/internal/oci/imageref"
)

func TestPin(t *testing.T) {
	ref := imageref.Ref{Repository: "r.example/image", Tag: "1", Digest: "sha256:" + strings.Repeat("a", 64)}
	spell := strings.NewReplacer("NEW", ref.String(), "OLD", "r.example/image:1@sha256:"+strings.Repeat("b", 64)).Replace
	// An empty result means that the file cannot be edited.
	for before, after := range map[string]string{
		"# why\ncommand: a # b\n":                                   "# why\ncommand: a # b\nimage: NEW\n",
		"\ufeffcommand: a\r\n\r\n# end":                             "\ufeffcommand: a\r\n\r\n# end\r\nimage: NEW\r\n",
		"image:  'r.example/image:1' # r.example/image:1\nrole: x":  "image:  'NEW' # r.example/image:1\nrole: x",
		"image: image\n":                                            "image: NEW\n",
		"image: NEW\n":                                              "image: NEW\n",
		"image: other:2\nstages:\n  a:\n    image: OLD\n":           "image: other:2\nstages:\n  a:\n    image: NEW\n",
		"image: OLD\nstages: {a: {image: OLD}}\n":                   "image: NEW\nstages: {a: {image: NEW}}\n",
		"stages:\n  a: {image: other}\nchecks: |\n  image: other\n": "stages:\n  a: {image: other}\nchecks: |\n  image: other\nimage: NEW\n",
		`{"image": "other", "command": "a"}`:                        `{"image": "NEW", "command": "a"}`,
		`{"command": "a"}`:                                          "",
		"image:\n  other\n":                                         "",
		"  command: a\n":                                            "",
		"command: [\n":                                              "",
		"\xff\xfea\x00:\x00 \x00b\x00\n\x00":                        "",
	} {
		file := t.TempDir() + "/agentflow.yaml"
		must(0, os.WriteFile(file, []byte(spell(before)), 0o600))
		written := must(Pin(file, ref))
		if got := string(must(os.ReadFile(file))); written != (after != "") || written && got != spell(after) || !written && got != spell(before) {
			t.Errorf("%q: got %q, written %v", before, got, written)
		}
		if mode := must(os.Stat(file)).Mode(); mode != 0o600 {
			t.Errorf("the mode became %v", mode)
		}
	}
}

func TestReferences(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for text, want := range map[string]string{
		"debian":                        "index.docker.io/library/debian:latest",
		"docker.io/debian:13" + digest:  "index.docker.io/library/debian" + digest,
		"oci://localhost:5000/a/b":      "localhost:5000/a/b:latest",
		"localhost:5000/a/b" + digest:   "localhost:5000/a/b" + digest,
		"":                              "",
		"r.example/Upper":               "",
		"https://r.example/app":         "",
		"user:secret@r.example/app":     "",
		"app" + strings.ToUpper(digest): "",
		"app" + digest + "0":            "",
	} {
		if ref, err := imageref.Parse(text); ref.Exact() != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", text, ref.Exact(), err)
		}
	}
}
