package registry

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
)

// maxAttached is how many attachments are read in each of the two formats.
const maxAttached = 100

// sign attaches a signature, unless this key's is there already.
func (c *client) sign(target v1.Descriptor, s *signing.Signer) error {
	earlier := search{client: c, digest: target.Digest, wanted: []*signing.Key{s.Public()}}
	earlier.bundles()
	if len(earlier.signedBy) > 0 {
		return nil
	}
	layer, err := newBundle(target.Digest, s)
	if err != nil {
		return err
	}
	_, err = c.put(manifest{
		ArtifactType: signing.BundleType, Subject: &target,
		Annotations: map[string]string{"dev.sigstore.bundle.content": "dsse-envelope", "dev.sigstore.bundle.predicateType": signPredicate},
	}, part{"application/vnd.oci.empty.v1+json", []byte("{}")}, layer, nil)
	return err
}

// verify returns the IDs of the keys that signed digest, and fails if none did.
func (c *client) verify(digest v1.Hash, keys []*signing.Key) ([]string, error) {
	s := search{client: c, digest: digest, wanted: slices.Clone(keys)}
	s.bundles()
	if len(s.wanted) > 0 {
		s.legacy()
	}
	const next = "check that this is the publisher's key, and ask them to sign this revision with it"
	switch {
	case len(s.signedBy) > 0:
		slices.Sort(s.signedBy)
		return slices.Compact(s.signedBy), nil
	case s.err != nil:
		return nil, s.err
	case s.truncated:
		return nil, c.finding(finding.RegistryUnsigned, fmt.Sprintf("none of the first %d attachments is the key's signature of %s", maxAttached, digest),
			"ask its publisher to remove those that are not needed")
	case s.seen > 0:
		return nil, c.finding(finding.RegistryUnsigned, fmt.Sprintf("%s has signatures or attestations, but none is the key's signature of that digest", digest), next)
	}
	return nil, c.finding(finding.RegistryUnsigned, digest.String()+" is not signed", next)
}

// A search looks for signatures among the attachments of a digest. An unreadable attachment must
// not hide a good signature, so its error counts only if no signature is found.
type search struct {
	client    *client
	digest    v1.Hash
	wanted    []*signing.Key
	signedBy  []string
	seen      int
	truncated bool
	err       error
	// collect makes the search keep every possible signature in found, whoever made it.
	collect bool
	found   []Signature
}

// maxStoredSignature is several times the size of a signature with its certificate and log entry.
const maxStoredSignature = 64 << 10

// A Signature is an attachment in either of cosign's formats. It has not been verified. It can be
// stored, and checked later against any key.
type Signature struct {
	// Data is a bundle, or the payload that Legacy signs.
	Data   []byte `json:"data"`
	Legacy string `json:"legacy,omitempty"`
}

// Signs reports whether s is key's signature of the manifest with this digest.
func (s Signature) Signs(digest string, key *signing.Key) bool {
	h, err := v1.NewHash(digest)
	if s.Legacy != "" {
		return err == nil && legacySigns(s.Data, s.Legacy, h, key)
	}
	return err == nil && bundleSigns(s.Data, h, key)
}

func (s *search) failed(err error) bool {
	s.err = cmp.Or(s.err, err)
	return err != nil
}

// each visits attachments until every key's signature is found.
func (s *search) each(all []v1.Descriptor, visit func(v1.Descriptor)) {
	s.truncated = s.truncated || len(all) > maxAttached
	for _, d := range all[:min(len(all), maxAttached)] {
		if len(s.wanted) > 0 || s.collect {
			visit(d)
		}
	}
}

func (s *search) check(layer v1.Descriptor, legacy string) {
	s.seen++
	// An attachment this large is an attestation, such as a bill of materials.
	if layer.Size > maxDocument || s.collect && layer.Size+int64(len(legacy)) > maxStoredSignature {
		return
	}
	data, err := s.client.blob(layer, maxDocument, nil)
	if s.failed(err) {
		return
	}
	sig := Signature{data, legacy}
	if s.collect {
		s.found = append(s.found, sig)
	}
	s.wanted = slices.DeleteFunc(s.wanted, func(key *signing.Key) bool {
		signed := sig.Signs(s.digest.String(), key)
		if signed {
			s.signedBy = append(s.signedBy, key.ID())
		}
		return signed
	})
}

// bundles checks the signatures in cosign's bundle format. It reads every referrer, since
// registries misreport their types in the list.
func (s *search) bundles() {
	c := s.client
	referrers, err := remote.Referrers(c.at(s.digest), remote.Reuse(c.puller), remote.WithContext(c.ctx))
	if s.failed(err) {
		return
	}
	index, err := referrers.IndexManifest()
	if s.failed(err) {
		return
	}
	s.each(index.Manifests, func(d v1.Descriptor) {
		m, _, err := c.manifest(c.at(d.Digest))
		// A fallback tag still lists a referrer that was deleted.
		if statusOf(err) != http.StatusNotFound && !s.failed(err) && len(m.Layers) == 1 && m.Layers[0].MediaType == signing.BundleType {
			s.check(m.Layers[0], "")
		}
	})
}

// legacy checks the signatures in cosign's older format, which are stored under a tag.
func (s *search) legacy() {
	m, _, err := s.client.manifest(s.client.ref.Context().Tag(s.digest.Algorithm + "-" + s.digest.Hex + ".sig"))
	if statusOf(err) == http.StatusNotFound || s.failed(err) {
		return
	}
	s.each(m.Layers, func(d v1.Descriptor) {
		if d.MediaType == legacyType {
			s.check(d, d.Annotations[legacyAnnotation])
		}
	})
}
