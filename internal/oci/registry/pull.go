package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/oci/archive"
	"agentflow/internal/oci/imageref"
)

const maxPlatforms = 16

// Pull fetches an asset. It resolves a tag once, and fetches everything else by digest.
func Pull(ctx context.Context, reference string, o Options) (*Artifact, error) {
	ref, err := parse(reference)
	if err != nil {
		return nil, err
	}
	c, err := connect(ctx, ref, o.Workspace)
	if err != nil {
		return nil, err
	}
	defer c.close()
	a, err := c.pull(o)
	if err != nil {
		return nil, c.explain(err)
	}
	return a, nil
}

func (c *client) pull(o Options) (*Artifact, error) {
	m, digest, err := c.manifest(c.ref)
	if err != nil {
		return nil, err
	}
	if m.isImage() {
		return nil, c.finding(finding.RegistryNotAsset, "it is a container image, not a skill, plugin or MCP server",
			"to run workers on it: agentflow assets add "+imageref.Scheme+c.ref.String())
	}
	if m.Manifests != nil {
		if m, err = c.throughIndex(m); err != nil {
			return nil, err
		}
	}
	l, err := c.layoutOf(m)
	if err != nil {
		return nil, err
	}
	a := &Artifact{Source: c.ref.Context().Name(), Revision: digest.String()}
	if len(o.Keys) > 0 {
		if a.SignedBy, err = c.verify(digest, o.Keys); err != nil {
			return nil, err
		}
	}
	if a.Name, err = c.assetName(m, l); err != nil {
		return nil, err
	}
	packed, err := c.blob(m.Layers[0], archive.MaxBytes, o.Progress)
	if err != nil {
		return nil, err
	}
	unpack := archive.ReadRooted
	if l.toolHive {
		unpack = archive.Read
	}
	if a.Tree, err = unpack(bytes.NewReader(packed), c.ref.String()); err == nil && len(a.Tree.Files) == 0 {
		err = c.notAsset("the artifact holds no files")
	}
	return a, err
}

// throughIndex returns the first manifest of a ToolHive index. The others must
// hold the same content, so that one revision is one asset on every platform.
func (c *client) throughIndex(index *manifest) (first *manifest, err error) {
	if l, _ := layoutToRead(index); !l.toolHive || len(index.Manifests) == 0 || len(index.Manifests) > maxPlatforms {
		return nil, c.notAsset("it is a list of images or artifacts, not one asset")
	}
	for _, d := range index.Manifests {
		m, _, err := c.manifest(c.at(d.Digest))
		if err != nil {
			return nil, err
		}
		first = cmp.Or(first, m)
		if !slices.EqualFunc(m.Layers, first.Layers, func(a, b v1.Descriptor) bool { return a.Digest == b.Digest }) {
			return nil, c.notAsset("its content differs from one platform to another")
		}
	}
	return first, nil
}

func (c *client) layoutOf(m *manifest) (layout, error) {
	l, known := layoutToRead(m)
	switch {
	case !known:
		return l, c.notAsset("it is not a skill, plugin or MCP server; it has the type " + strictyaml.Quote(cmp.Or(m.ArtifactType, string(m.Config.MediaType))))
	case len(m.Layers) != 1:
		return l, c.notAsset(fmt.Sprintf("it has %d layers, and an asset has one", len(m.Layers)))
	case m.Layers[0].MediaType != l.layer:
		return l, c.notAsset(fmt.Sprintf("its layer has the type %s, not %s", strictyaml.Quote(string(m.Layers[0].MediaType)), l.layer))
	case m.Config.MediaType != l.config:
		return l, c.notAsset(fmt.Sprintf("its config has the type %s, not %s", strictyaml.Quote(string(m.Config.MediaType)), l.config))
	}
	return l, nil
}

// assetName fetches the config and returns the asset's name. Nothing else in the config is used.
func (c *client) assetName(m *manifest, l layout) (string, error) {
	data, err := c.blob(m.Config, maxDocument, nil)
	if err != nil {
		return "", err
	}
	var cfg config
	if err := json.Unmarshal(data, &cfg); err != nil {
		return "", c.notAsset("its config cannot be read: " + brief(err))
	}
	if cfg.SchemaVersion != "" && cfg.SchemaVersion != configVersion {
		return "", c.finding(finding.RegistryNotAsset, "its config has the unknown version "+strictyaml.Quote(cfg.SchemaVersion), "upgrade agentflow")
	}
	name := cmp.Or(cfg.Name, cfg.Image.Labels[l.nameKey], m.Annotations[l.nameKey], path.Base(c.ref.Context().RepositoryStr()))
	if !safeName(name) {
		return "", c.finding(finding.AssetInvalid, "the name "+strictyaml.Quote(name)+" is not safe for a folder", "ask its publisher for a name of "+nameRule)
	}
	return name, nil
}
