package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/base/ui"
)

// maxIndexes is how deep lists of images may nest.
const maxIndexes = 3

// An Image is a container image for one platform, open for reading.
type Image struct {
	// Digest is the digest of what the reference names, which may be an index.
	Digest string
	// Env is the environment in the image's config.
	Env []string
	// Sizes holds the packed size of each layer, lowest first.
	Sizes []int64

	client *client
	digest v1.Hash
	layers []v1.Descriptor
}

// OpenImage reads the manifest and the config of the Linux image for arch.
// The workspace is as in Options.
func OpenImage(ctx context.Context, reference, arch, workspace string) (*Image, error) {
	ref, err := parse(reference)
	if err != nil {
		return nil, err
	}
	c, err := connect(ctx, ref, workspace)
	if err != nil {
		return nil, err
	}
	image, err := c.image(arch)
	if err != nil {
		c.close()
		return nil, c.explain(err)
	}
	return image, nil
}

// Close ends the connections to the registry.
func (i *Image) Close() { i.client.close() }

// Signatures returns the signatures that are attached to Digest. If some attachments cannot be
// read, it returns the others along with the error.
func (i *Image) Signatures() ([]Signature, error) {
	s := search{client: i.client, digest: i.digest, collect: true}
	s.bundles()
	s.legacy()
	if s.truncated {
		s.failed(i.client.finding(finding.RegistryUnsigned, fmt.Sprintf("only the first %d attachments of %s were read", maxAttached, i.Digest),
			"ask its publisher to remove those that are not needed"))
	}
	return s.found, i.client.explain(s.err)
}

// CopyLayer writes a packed layer. After an error, discard what was written.
func (i *Image) CopyLayer(to io.Writer, layer int, progress func(done, total int64)) error {
	return i.client.explain(i.client.copyBlob(to, i.layers[layer], progress))
}

// isImage reports whether m is a container image or an index of images. An index has no config type
// to go by, so it is recognised by its entries' platforms.
func (m *manifest) isImage() bool {
	hasPlatform := func(d v1.Descriptor) bool { return d.Platform != nil }
	return m.ArtifactType == "" &&
		(m.Config.MediaType == types.OCIConfigJSON || m.Config.MediaType == types.DockerConfigJSON || slices.ContainsFunc(m.Manifests, hasPlatform))
}

func (c *client) image(arch string) (*Image, error) {
	m, digest, err := c.manifest(c.ref)
	for depth := 0; err == nil && m.ArtifactType == "" && m.Manifests != nil && depth < maxIndexes; depth++ {
		m, err = c.forPlatform(m, arch)
	}
	if err != nil {
		return nil, err
	}
	if _, asset := layoutToRead(m); asset {
		return nil, c.finding(finding.ImageInvalid, "it is a skill, plugin or MCP server, not a container image",
			"to add it as one: agentflow assets add oci://"+c.ref.String())
	} else if !m.isImage() || m.Manifests != nil {
		return nil, c.notImage("it is not a container image; it has the type " + strictyaml.Quote(cmp.Or(m.ArtifactType, string(m.Config.MediaType), string(m.MediaType))))
	}
	image := &Image{Digest: digest.String(), client: c, digest: digest, layers: m.Layers}
	for _, d := range m.Layers {
		known := []types.MediaType{types.OCILayer, types.OCILayerZStd, types.OCIUncompressedLayer, types.DockerLayer, types.DockerUncompressedLayer}
		if !slices.Contains(known, d.MediaType) || d.Size < 0 {
			return nil, c.notImage(fmt.Sprintf("a layer has the type %s and %d bytes, and cannot be unpacked", strictyaml.Quote(string(d.MediaType)), d.Size))
		}
		image.Sizes = append(image.Sizes, d.Size)
	}
	image.Env, err = c.imageEnv(m.Config, arch)
	return image, err
}

// imageEnv returns the environment in an image's config. It also checks the config's platform,
// since the platform in an index is only a hint.
func (c *client) imageEnv(d v1.Descriptor, arch string) ([]string, error) {
	data, err := c.blob(d, maxDocument, nil)
	if err != nil {
		return nil, err
	}
	var config struct {
		v1.Platform
		Config struct{ Env []string } `json:"config"`
	}
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, c.notImage("its config cannot be read: " + brief(err))
	}
	if config.OS != "linux" || config.Architecture != arch {
		return nil, c.wrongPlatform([]string{config.String()}, arch)
	}
	return config.Config.Env, nil
}

// forPlatform fetches the index's manifest for arch. It takes the baseline variant, which every
// processor of that architecture can run.
func (c *client) forPlatform(index *manifest, arch string) (*manifest, error) {
	var offered []string
	for _, d := range index.Manifests {
		p := d.Platform
		if p == nil && len(index.Manifests) == 1 || p != nil && p.OS == "linux" && p.Architecture == arch && slices.Contains([]string{"", "v1", "v8"}, p.Variant) {
			m, _, err := c.manifest(c.at(d.Digest))
			return m, err
		}
		// Attestations are listed as unknown/unknown.
		if p != nil && p.OS != "unknown" {
			offered = append(offered, p.String())
		}
	}
	return nil, c.wrongPlatform(offered, arch)
}

func (c *client) wrongPlatform(offered []string, arch string) error {
	return c.finding(finding.ImagePlatform, fmt.Sprintf("the image is for %.300s, and this machine needs linux/%s", cmp.Or(ui.Some(offered, 8), "no platform"), arch),
		"pin an image, or an index of images, that is built for linux/"+arch)
}

func (c *client) notImage(problem string) error {
	return c.finding(finding.ImageInvalid, problem, "check the reference, or ask its publisher for an ordinary OCI or Docker image")
}
