// Package settings reads config.yaml, which is the operator's own. No project
// can set or override what it says.
package settings

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/internal/base/strictyaml"
)

// Settings are what the file says. Without the file only File is set.
type Settings struct {
	File string
	// Notify is a shell command.
	Notify string
	// ImageKeys, if any, require that one of them has signed each image.
	ImageKeys []string
}

// Load reads the file in the operator's folder, if it is there.
func Load(configDir string) (Settings, error) {
	s := Settings{File: filepath.Join(configDir, "config.yaml")}
	if _, err := os.Lstat(s.File); errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	format := strictyaml.Format{
		Kind: "config", MaxBytes: 1 << 16, Create: "write `notify: COMMAND` in it, or delete it",
		Codes: strictyaml.Codes{
			Missing: finding.ConfigMissing, Unreadable: finding.ConfigUnreadable, Invalid: finding.ConfigInvalid,
			UnknownField: finding.ConfigUnknownField, TooLarge: finding.ConfigTooLarge, Unsupported: finding.ConfigUnsupported,
		},
	}
	data, err := format.Read(s.File)
	if err != nil {
		return s, err
	}
	top, err := format.Parse(s.File, data)
	if err == nil {
		err = top.Version(1)
	}
	if err != nil {
		return s, err
	}
	for _, field := range top.Fields("version", "notify", "image_keys") {
		switch field.Key {
		case "notify":
			s.Notify, _ = field.Text()
		case "image_keys":
			s.ImageKeys = signing.DecodeKeys(field)
		}
	}
	return s, top.Err()
}
