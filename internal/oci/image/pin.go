package image

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/oci/imageref"
)

// Pin writes ref into the manifest at path, and changes no other byte. It replaces each image field
// that has the same repository and tag. If there is none, it replaces or adds the top-level field.
// It reports false if it cannot edit the file that way.
func Pin(path string, ref imageref.Ref) (bool, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false, err
	}
	data, err := manifestFormat().Read(path)
	if err != nil {
		return false, err
	}
	edited, ok := pinned(data, ref)
	if !ok || bytes.Equal(edited, data) {
		return ok, nil
	}
	return true, renameio.WriteFile(path, edited, 0o644, renameio.WithTempDir(filepath.Dir(path)), renameio.WithExistingPermissions())
}

// manifestFormat returns the format for reading a manifest as plain YAML. The manifest's own
// decoder would refuse the unpinned tag that is to be replaced.
func manifestFormat() strictyaml.Format {
	return strictyaml.Format{
		Kind: "manifest", MaxBytes: 256 << 10, Create: "write one with agentflow init",
		Codes: strictyaml.Codes{
			Missing: finding.ManifestMissing, Unreadable: finding.ManifestUnreadable, Invalid: finding.ManifestInvalid,
			UnknownField: finding.ManifestUnknownField, TooLarge: finding.ManifestTooLarge, Unsupported: finding.ManifestUnsupported,
		},
	}
}

// An imageField is one "image" field of a manifest. stage is empty at the top level.
type imageField struct {
	stage, text string
	line        int
}

func imageFields(data []byte) (all []imageField, ok bool) {
	top, err := manifestFormat().Parse("", data)
	if err != nil {
		return nil, false
	}
	var visit func(v strictyaml.Value, stage string)
	visit = func(v strictyaml.Value, stage string) {
		for _, field := range v.Entries() {
			if field.Key == "image" {
				text, _ := field.Text()
				all = append(all, imageField{stage, text, field.Line})
			} else if field.Key == "stages" && stage == "" {
				for _, s := range field.Entries() {
					visit(s, s.Name)
				}
			}
		}
	}
	visit(top, "")
	return all, top.Err() == nil
}

// pinned returns the manifest with ref written into it, and whether the edit worked.
func pinned(data []byte, ref imageref.Ref) ([]byte, bool) {
	want, ok := imageFields(data)
	if !ok {
		return nil, false
	}
	chosen := func(s imageField) bool {
		was, err := imageref.Parse(s.text)
		return err == nil && was.Repository == ref.Repository && was.Tag == ref.Tag
	}
	if !slices.ContainsFunc(want, chosen) {
		chosen = func(s imageField) bool { return s.stage == "" }
	}
	lines := slices.Collect(bytes.Lines(data))
	if !slices.ContainsFunc(want, chosen) {
		lines = withLine(lines, "image: "+ref.String())
		want = append(want, imageField{"", ref.String(), len(lines)})
	}
	for i, s := range want {
		if !chosen(s) {
			continue
		} else if s.line > len(lines) {
			return nil, false
		}
		before, value, _ := bytes.Cut(lines[s.line-1], []byte("image"))
		lines[s.line-1] = slices.Concat(before, []byte("image"), bytes.Replace(value, []byte(s.text), []byte(ref.String()), 1))
		want[i].text = ref.String()
	}
	// Parse the result, to catch what an edit by lines gets wrong, such as flow style, aliases and
	// UTF-16.
	edited := bytes.Join(lines, nil)
	got, ok := imageFields(edited)
	return edited, ok && slices.Equal(got, want)
}

func withLine(lines [][]byte, text string) [][]byte {
	ending, last := "\n", len(lines)-1
	if bytes.HasSuffix(lines[0], []byte("\r\n")) {
		ending = "\r\n"
	}
	if !bytes.HasSuffix(lines[last], []byte("\n")) {
		lines[last] = slices.Concat(lines[last], []byte(ending))
	}
	return append(lines, []byte(text+ending))
}
