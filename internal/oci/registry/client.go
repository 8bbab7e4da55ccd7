package registry

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"agentflow/internal/base/finding"
	"agentflow/internal/oci/dockerlogin"
)

// maxDocument limits the size of everything except layers: manifests, configs and signatures.
const maxDocument = 4 << 20

// A download that breaks off is started again, after a pause that grows.
const (
	downloadTries = 3
	retryPause    = 250 * time.Millisecond
)

// A client makes the requests of one transfer, all to the repository of ref.
type client struct {
	ctx    context.Context
	ref    name.Reference
	http   *http.Transport
	puller *remote.Puller
	pusher *remote.Pusher
}

func connect(ctx context.Context, ref name.Reference, workspace string) (*client, error) {
	c := &client{ctx: ctx, ref: ref, http: newTransport()}
	auth, err := dockerlogin.For(ctx, ref.Context(), workspace)
	if err != nil {
		return nil, c.finding(finding.RegistryUnauthorized, "cannot read Docker's credentials: "+brief(err),
			"correct Docker's config.json, or install the credential helper that it names")
	}
	options := []remote.Option{remote.WithAuth(auth), remote.WithTransport(guard{c.http}), remote.WithUserAgent("agentflow")}
	if c.puller, err = remote.NewPuller(options...); err != nil {
		return nil, err
	}
	c.pusher, err = remote.NewPusher(options...)
	return c, err
}

func (c *client) close() { c.http.CloseIdleConnections() }

// A manifest is an image manifest or an index.
type manifest struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     types.MediaType   `json:"mediaType"`
	ArtifactType  string            `json:"artifactType,omitempty"`
	Config        v1.Descriptor     `json:"config"`
	Layers        []v1.Descriptor   `json:"layers"`
	Manifests     []v1.Descriptor   `json:"manifests,omitempty"`
	Subject       *v1.Descriptor    `json:"subject,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

func (c *client) at(digest v1.Hash) name.Digest { return c.ref.Context().Digest(digest.String()) }

// manifest fetches a manifest, and returns it with the digest of the bytes received.
func (c *client) manifest(ref name.Reference) (*manifest, v1.Hash, error) {
	got, err := c.puller.Get(c.ctx, ref)
	if err != nil {
		return nil, v1.Hash{}, err
	}
	// For one old media type, the library trusts the digest that the registry claims.
	if got.Digest != hash(got.Manifest) {
		return nil, v1.Hash{}, c.corrupt("a manifest does not match its digest")
	}
	var m manifest
	if err := json.Unmarshal(got.Manifest, &m); err != nil || m.SchemaVersion != 2 {
		return nil, v1.Hash{}, c.notAsset("the registry's answer is not an OCI manifest")
	}
	return &m, got.Digest, nil
}

// blob returns the bytes that d describes. It follows none of d's URLs.
func (c *client) blob(d v1.Descriptor, limit int64, progress func(done, total int64)) ([]byte, error) {
	if d.Size < 0 || d.Size > limit {
		return nil, c.finding(finding.AssetTooLarge, fmt.Sprintf("a part of the artifact has %d bytes; the limit is %d MiB", d.Size, limit>>20),
			"ask its publisher for a smaller copy")
	}
	var data bytes.Buffer
	err := c.copyBlob(&data, d, progress)
	return data.Bytes(), err
}

// copyBlob writes the bytes that d describes, and checks their digest. After an error, discard what
// was written.
func (c *client) copyBlob(to io.Writer, d v1.Descriptor, progress func(done, total int64)) error {
	if d.Digest.Algorithm != "sha256" {
		return c.notAsset("a part of the artifact has no SHA-256 digest")
	}
	sum, written := sha256.New(), int64(0)
	for try := 1; ; try++ {
		n, err := c.copyRest(io.MultiWriter(to, sum), d, written, progress)
		written += n
		switch {
		case (err == nil || written == d.Size) && (written != d.Size || fmt.Sprintf("%x", sum.Sum(nil)) != d.Digest.Hex):
			return c.corrupt("a part of the artifact does not match its size and digest")
		case !errors.Is(err, errCut):
			return err
		case try == downloadTries:
			return c.corrupt(fmt.Sprintf("the transfer was cut short %d times, after at most %d of %d bytes", try, written, d.Size))
		}
		select {
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-time.After(time.Duration(try) * retryPause):
		}
	}
}

// errCut means that a connection ended or stalled in the middle of a blob.
var errCut = errors.New("the transfer was cut short")

// copyRest downloads a blob from its start, and writes what follows the first skip bytes.
func (c *client) copyRest(to io.Writer, d v1.Descriptor, skip int64, progress func(done, total int64)) (written int64, err error) {
	layer, err := c.puller.Layer(context.WithValue(c.ctx, limitKey{}, d.Size), c.at(d.Digest))
	if err != nil {
		return 0, err
	}
	body, err := layer.Compressed()
	if err != nil {
		return 0, err
	}
	defer body.Close()
	from := &meter{Reader: io.LimitReader(body, d.Size), total: d.Size, report: progress}
	if _, err = io.CopyN(io.Discard, from, skip); err == nil {
		written, err = io.Copy(to, from)
	}
	// Only an error in reading counts. A full disk is not tried again.
	if _, oversize := errors.AsType[*http.MaxBytesError](err); err != nil && from.failed && from.done < d.Size && !oversize && c.ctx.Err() == nil {
		return written, errCut
	}
	return written, err
}

// A part is a blob or a manifest to be sent.
type part struct {
	mediaType types.MediaType
	data      []byte
}

func jsonPart(mediaType types.MediaType, value any) part {
	// The values are this package's own, and hold only strings and numbers.
	data, _ := json.Marshal(value)
	return part{mediaType, data}
}

func (p part) RawManifest() ([]byte, error)        { return p.data, nil }
func (p part) MediaType() (types.MediaType, error) { return p.mediaType, nil }

func (p part) descriptor() v1.Descriptor {
	return v1.Descriptor{MediaType: p.mediaType, Size: int64(len(p.data)), Digest: hash(p.data)}
}

// put uploads m with its config and its one layer, without a tag. It returns the encoded manifest.
func (c *client) put(m manifest, config, layer part, progress func(done, total int64)) (part, error) {
	m.SchemaVersion, m.MediaType = 2, types.OCIManifestSchema1
	m.Config, m.Layers = config.descriptor(), []v1.Descriptor{layer.descriptor()}
	whole := jsonPart(m.MediaType, m)
	for _, blob := range []v1.Layer{
		static.NewLayer(config.data, config.mediaType),
		meteredLayer{static.NewLayer(layer.data, layer.mediaType), layer.data, progress},
	} {
		if err := c.pusher.Upload(c.ctx, c.ref.Context(), blob); err != nil {
			return whole, err
		}
	}
	return whole, c.pusher.Put(c.ctx, c.at(hash(whole.data)), whole)
}

func hash(data []byte) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(data))}
}

type meteredLayer struct {
	v1.Layer
	data   []byte
	report func(done, total int64)
}

func (l meteredLayer) Compressed() (io.ReadCloser, error) {
	return io.NopCloser(&meter{Reader: bytes.NewReader(l.data), total: int64(len(l.data)), report: l.report}), nil
}

type meter struct {
	io.Reader
	done, total int64
	report      func(done, total int64)
	// failed is set once a read has failed.
	failed bool
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.done += int64(n)
	m.failed = m.failed || err != nil && !errors.Is(err, io.EOF)
	if n > 0 && m.report != nil {
		m.report(m.done, m.total)
	}
	return n, err
}
