package registry

import (
	"bytes"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"agentflow/internal/base/signing"
)

func signedBy(t *testing.T, a *Artifact, keys ...*signing.Key) {
	t.Helper()
	var want []string
	for _, key := range keys {
		want = append(want, key.ID())
	}
	slices.Sort(want)
	if !slices.Equal(a.SignedBy, want) {
		t.Errorf("signed by %q, want %q", a.SignedBy, want)
	}
}

// attach makes layer a referrer of pinned, labelled as a signature.
func attach(t *testing.T, pinned string, layer part) {
	target := must(remote.Head(must(name.ParseReference(pinned))))
	m := manifest{ArtifactType: signing.BundleType, Subject: target, Annotations: map[string]string{"dev.sigstore.bundle.predicateType": signPredicate}}
	must(clientFor(t, pinned).put(m, part{"application/vnd.oci.empty.v1+json", []byte("{}")}, layer, nil))
}

func TestEachPartOfAStatementCounts(t *testing.T) {
	s, digest := newSigner(t), hash(nil)
	sound := jsonPart("", signing.Statement[struct{}]{
		Type: signing.StatementType, PredicateType: signPredicate, Subject: []signing.Subject{{Digest: map[string]string{"sha256": digest.Hex}}},
	}).data
	passes := func(payloadType string, payload []byte) bool {
		e := signing.Envelope{Payload: payload, PayloadType: payloadType, Signatures: []signing.Signature{{Sig: must(s.Sign(payloadType, payload))}}}
		return bundleSigns(jsonPart("", signing.Bundle{Envelope: e}).data, digest, s.Public())
	}
	if !passes(signing.InTotoType, sound) || passes("application/json", sound) {
		t.Error("the payload type does not decide")
	}
	for _, word := range []string{signing.StatementType, signPredicate, "sha256", digest.Hex} {
		if passes(signing.InTotoType, bytes.Replace(sound, []byte(word), []byte("other"), 1)) {
			t.Errorf("passed without %s", word)
		}
	}
}

func TestSigningAgainAddsNothing(t *testing.T) {
	f, s := newFront(t), newSigner(t)
	push(t, f.host+"/notes", "a", s)
	pinned := push(t, f.host+"/notes", "a", s)
	if all := must(must(remote.Referrers(must(name.NewDigest(pinned)))).IndexManifest()).Manifests; len(all) != 1 {
		t.Errorf("got %v", all)
	}
}

func TestATagDoesNotMoveIfSigningFails(t *testing.T) {
	f := newFront(t)
	first := push(t, f.host+"/notes", "a", nil)
	f.intercept(hash([]byte("{}")).Hex, status(http.StatusForbidden))
	_, err := Push(t.Context(), f.host+"/notes", "notes", "skill", skill("b"), Options{Signer: newSigner(t)})
	refused(t, err, "registry-unauthorized", "403")
	if got := pull(t, f.host+"/notes").Revision; got != digestOf(first).String() {
		t.Errorf("the tag names %s", got)
	}
}

func TestTroubleWithAttachments(t *testing.T) {
	f, s := newFront(t), newSigner(t)
	pinned := push(t, f.host+"/notes", "a", s)
	good := must(must(remote.Referrers(must(name.NewDigest(pinned)))).IndexManifest()).Manifests[0]
	after := func(n int, d v1.Descriptor) {
		index := v1.IndexManifest{SchemaVersion: 2, Manifests: append(slices.Repeat([]v1.Descriptor{d}, n), good)}
		f.intercept("referrers/"+digestOf(pinned).String(), send(jsonPart("", index).data, "Content-Type", string(types.OCIImageIndex)))
	}
	deleted := part{}.descriptor()
	after(maxAttached-1, deleted)
	pull(t, pinned, s.Public())
	after(maxAttached, deleted)
	pullFails(t, pinned, "registry-unsigned", "first 100", s.Public())
	if n := f.count(hash(pack("notes", skill("a"))).Hex); n != 0 {
		t.Errorf("unverified content was fetched %d times", n)
	}

	f.intercept("", nil)
	junk := part{signing.BundleType, []byte("junk")}
	attach(t, pinned, junk)
	f.intercept(hash(junk.data).Hex, status(http.StatusTeapot))
	signedBy(t, pull(t, pinned, s.Public(), newSigner(t).Public()), s.Public())
	pullFails(t, pinned, "registry-failed", "418", newSigner(t).Public())
}

func FuzzSignatures(f *testing.F) {
	s, stranger, digest := newSigner(f), newSigner(f).Public(), hash(nil)
	f.Add(must(newBundle(digest, s)).data, "MEUCIQ==")
	f.Fuzz(func(t *testing.T, data []byte, sig string) {
		if bundleSigns(data, hash([]byte("other")), s.Public()) || bundleSigns(data, digest, stranger) || legacySigns(data, sig, digest, stranger) {
			t.Errorf("%q passed", data)
		}
	})
}
