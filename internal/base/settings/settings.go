// Package settings reads the operator's config.yaml. No project can set or override these settings.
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

// Settings holds the content of config.yaml. If there is no such file, only File is set.
type Settings struct {
	File string
	// Notify is a shell command.
	Notify string
	// ImageKeys, if not empty, requires each image to be signed by one of these keys.
	ImageKeys []string
}

// Load reads config.yaml in configDir. A missing file is not an error.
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
