package registry

import (
	"bytes"
	"context"

	"github.com/google/go-containerregistry/pkg/name"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/oci/archive"
)

// Push publishes the folder of a skill, plugin or MCP server under a tag, and
// returns REPOSITORY@DIGEST. The digest depends only on the name, kind and tree.
func Push(ctx context.Context, reference, assetName, kind string, t *filetree.Tree, o Options) (string, error) {
	ref, err := parse(reference)
	if err != nil {
		return "", err
	}
	l, known := layoutToWrite(kind)
	switch _, tagged := ref.(name.Tag); {
	case !tagged:
		return "", badReference("a push needs a tag, not a digest")
	case !known || t.Single || len(t.Files) == 0:
		return "", unpublishable("only the folder of a skill, plugin or MCP server can be pushed", "put it in a plugin, and push that")
	case !safeName(assetName):
		return "", unpublishable("an asset cannot be pushed as "+strictyaml.Quote(assetName), "give it a name of "+nameRule)
	}
	var packed bytes.Buffer
	if err := archive.Write(&packed, assetName, t); err != nil {
		return "", err
	}
	c, err := connect(ctx, ref, o.Workspace)
	if err != nil {
		return "", err
	}
	defer c.close()
	pinned, err := c.push(l, assetName, packed.Bytes(), o)
	return pinned, c.explain(err)
}

func unpublishable(problem, next string) error {
	return finding.Finding{Code: finding.RegistryNotAsset, Problem: problem, Next: next}
}

func (c *client) push(l layout, assetName string, packed []byte, o Options) (string, error) {
	whole, err := c.put(manifest{
		ArtifactType: l.artifact,
		Annotations:  map[string]string{l.nameKey: assetName, "org.opencontainers.image.title": assetName},
	}, jsonPart(l.config, config{SchemaVersion: configVersion, Name: assetName}), part{l.layer, packed}, o.Progress)
	if err != nil {
		return "", err
	}
	if o.Progress != nil {
		// Nothing was read if the registry had the layer already.
		o.Progress(int64(len(packed)), int64(len(packed)))
	}
	if o.Signer != nil {
		if err := c.sign(whole.descriptor(), o.Signer); err != nil {
			return "", err
		}
	}
	// Move the tag last, so that it never points to a manifest that is not signed yet.
	if err := c.pusher.Put(c.ctx, c.ref, whole); err != nil {
		return "", err
	}
	return c.at(hash(whole.data)).Name(), nil
}
