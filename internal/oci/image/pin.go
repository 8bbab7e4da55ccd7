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

// Pin writes a reference into the manifest at path, and changes no other byte.
// It takes the place of each image with the same repository and tag, or else of
// the top level's. It reports false for a file that it cannot edit so.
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

// The manifest's own decoder would refuse the floating tag that is to be replaced.
func manifestFormat() strictyaml.Format {
	return strictyaml.Format{
		Kind: "manifest", MaxBytes: 256 << 10, Create: "write one with agentflow init",
		Codes: strictyaml.Codes{
			Missing: finding.ManifestMissing, Unreadable: finding.ManifestUnreadable, Invalid: finding.ManifestInvalid,
			UnknownField: finding.ManifestUnknownField, TooLarge: finding.ManifestTooLarge, Unsupported: finding.ManifestUnsupported,
		},
	}
}

// A slot is an image field.
type slot struct {
	stage, text string
	line        int
}

func slots(data []byte) (all []slot, ok bool) {
	top, err := manifestFormat().Parse("", data)
	if err != nil {
		return nil, false
	}
	var visit func(v strictyaml.Value, stage string)
	visit = func(v strictyaml.Value, stage string) {
		for _, field := range v.Entries() {
			if field.Key == "image" {
				text, _ := field.Text()
				all = append(all, slot{stage, text, field.Line})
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

func pinned(data []byte, ref imageref.Ref) ([]byte, bool) {
	want, ok := slots(data)
	if !ok {
		return nil, false
	}
	chosen := func(s slot) bool {
		was, err := imageref.Parse(s.text)
		return err == nil && was.Repository == ref.Repository && was.Tag == ref.Tag
	}
	if !slices.ContainsFunc(want, chosen) {
		chosen = func(s slot) bool { return s.stage == "" }
	}
	lines := slices.Collect(bytes.Lines(data))
	if !slices.ContainsFunc(want, chosen) {
		lines = withLine(lines, "image: "+ref.String())
		want = append(want, slot{"", ref.String(), len(lines)})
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
	// Reading it back catches flow style, aliases, UTF-16 and all else that lines do not show.
	edited := bytes.Join(lines, nil)
	got, ok := slots(edited)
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
