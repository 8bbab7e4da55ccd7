package registry

import (
	"strings"
	"unicode"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"agentflow/internal/base/filetree"
)

// A layout is one convention for storing an asset as a config and one layer.
type layout struct {
	artifact      string
	config, layer types.MediaType
	// nameKey is the annotation or label that holds the asset's name.
	nameKey string
	// toolHive is set for ToolHive's layout, which uses an image's config and has no top folder in
	// its layer.
	toolHive bool
}

// configVersion is the only version of the Agent Skills draft's config.
const configVersion = "1"

// A config holds the fields that are used from the Agent Skills draft's config, or from an image's.
type config struct {
	SchemaVersion string `json:"schemaVersion"`
	Name          string `json:"name"`
	Image         struct {
		Labels map[string]string
	} `json:"config,omitzero"`
}

// layoutToWrite returns the layout for pushing an asset, and whether that kind can be pushed. A
// skill uses the Agent Skills draft's layout. The draft covers no other kind, so the others use the
// same shape under agentflow's name.
func layoutToWrite(kind string) (layout, bool) {
	owner := "agentflow"
	if kind == "skill" {
		owner = "agentskills"
	}
	prefix := "application/vnd." + owner + "." + kind
	return layout{
		artifact: prefix + ".v1",
		config:   types.MediaType(prefix + ".config.v1+json"),
		layer:    types.MediaType(prefix + ".content.v1.tar+gzip"),
		nameKey:  "io." + owner + "." + kind + ".name",
	}, kind == "skill" || kind == "plugin" || kind == "mcp"
}

func layoutToRead(m *manifest) (layout, bool) {
	switch m.ArtifactType {
	case "dev.toolhive.skills.v1", "dev.toolhive.plugins.v1":
		return layout{
			artifact: m.ArtifactType, config: types.OCIConfigJSON, layer: types.OCILayer,
			nameKey: strings.TrimSuffix(m.ArtifactType, "v1") + "name", toolHive: true,
		}, true
	}
	for _, kind := range []string{"skill", "plugin", "mcp"} {
		// Before OCI 1.1, the config's type stood for the artifact's.
		if l, _ := layoutToWrite(kind); m.ArtifactType == l.artifact || m.ArtifactType == "" && m.Config.MediaType == l.config {
			return l, true
		}
	}
	return layout{}, false
}

const nameRule = "at most 128 bytes of letters, digits, dots, hyphens and underscores, starting with a letter or digit"

// safeName reports whether name is safe for a folder: a single path element that is neither hidden
// nor like a flag.
func safeName(name string) bool {
	for i, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && (i == 0 || !unicode.IsMark(r) && !strings.ContainsRune("._-", r)) {
			return false
		}
	}
	return filetree.Portable(name) && len(name) <= 128
}
