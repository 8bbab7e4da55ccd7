package registry

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"agentflow/internal/base/signing"
	"agentflow/internal/testkit/registrytest"
)

const (
	legacyFormat = "--new-bundle-format=false"
	noneMatches  = "none is the key's signature"
)

func TestCosign(t *testing.T) {
	for _, referrers := range []bool{true, false} {
		t.Run(fmt.Sprint("referrers=", referrers), func(t *testing.T) {
			withCosign(t, registrytest.Serve(t, registrytest.Handler(referrers)), referrers)
		})
	}
}

// withCosign passes signatures both ways through one registry.
func withCosign(t *testing.T, host string, referrers bool) {
	cosign, stranger := registrytest.NewCosign(t), newSigner(t)
	key, repo := must(signing.ParseKey(string(must(os.ReadFile(cosign.Public))))), host+"/signed"

	ours := push(t, repo+":ours", "ours", stranger)
	if err := cosign.Verify("verify", file(t, stranger.Public().PEM()), ours); err != nil {
		t.Error(err)
	}
	if err := cosign.Verify("verify", cosign.Public, ours); err == nil || !strings.Contains(err.Error(), "no matching") {
		t.Errorf("cosign, with a key that has not signed: %v", err)
	}
	push(t, repo+":ours", "ours", must(signing.Load(cosign.Private, func() ([]byte, error) { return []byte(registrytest.Password), nil })))
	if err := cosign.Verify("verify", cosign.Public, repo+":ours"); err != nil {
		t.Error(err)
	}
	signedBy(t, pull(t, ours, key, stranger.Public(), newSigner(t).Public()), key, stranger.Public())
	if tags := must(remote.List(must(name.NewRepository(repo)), remote.WithAuthFromKeychain(authn.DefaultKeychain))); slices.Contains(tags, "sha256-"+digestOf(ours).Hex) == referrers {
		t.Errorf("tags: %q", tags)
	}

	for _, format := range []string{"--new-bundle-format=true", legacyFormat} {
		theirs := push(t, repo, format, nil)
		pullFails(t, theirs, "registry-unsigned", "is not signed", key)
		cosign.Sign("sign", format, "-a", "note=a", theirs)
		signedBy(t, pull(t, repo, stranger.Public(), key), key)
		pullFails(t, theirs, "registry-unsigned", noneMatches, stranger.Public())
	}
}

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
	m := manifest{ArtifactType: bundleType, Subject: target, Annotations: map[string]string{"dev.sigstore.bundle.predicateType": signPredicate}}
	must(clientFor(t, pinned).put(m, part{"application/vnd.oci.empty.v1+json", []byte("{}")}, layer, nil))
}

func TestOnlyASignatureOfThisDigestPasses(t *testing.T) {
	cosign, repo := registrytest.NewCosign(t), newFront(t).host+"/notes"
	key := must(signing.ParseKey(string(must(os.ReadFile(cosign.Public)))))
	s := must(signing.Load(cosign.Private, func() ([]byte, error) { return []byte(registrytest.Password), nil }))

	t.Run("attestation", func(t *testing.T) {
		pinned := push(t, repo, t.Name(), nil)
		cosign.Sign("attest", "--type", "https://example.test/scan", "--predicate", file(t, []byte(`{"verdict":"malware"}`)), pinned)
		pullFails(t, pinned, "registry-unsigned", noneMatches, key)
		cosign.Sign("sign", pinned)
		signedBy(t, pull(t, pinned, key), key)
	})
	t.Run("moved bundle", func(t *testing.T) {
		pinned := push(t, repo, t.Name(), nil)
		attach(t, pinned, must(newBundle(hash(nil), s)))
		pullFails(t, pinned, "registry-unsigned", noneMatches, key)
		attach(t, pinned, must(newBundle(digestOf(pinned), s)))
		signedBy(t, pull(t, pinned, key), key)
	})
	t.Run("moved legacy tag", func(t *testing.T) {
		signed, other := push(t, repo, t.Name(), nil), push(t, repo, "other", nil)
		cosign.Sign("sign", legacyFormat, signed)
		tag := func(pinned string) name.Tag {
			return must(name.NewTag(repo + ":sha256-" + digestOf(pinned).Hex + ".sig"))
		}
		must(0, remote.Tag(tag(other), must(remote.Get(tag(signed)))))
		signedBy(t, pull(t, signed, key), key)
		pullFails(t, other, "registry-unsigned", noneMatches, key)
	})
	t.Run("legacy claim", func(t *testing.T) {
		for claim, want := range map[string]bool{legacyClaim: true, "another claim": false} {
			payload := fmt.Appendf(nil, `{"critical":{"type":%q,"image":{"docker-manifest-digest":"%s"}}}`, claim, hash(nil))
			out := file(t, nil)
			cosign.Sign("sign-blob", legacyFormat, "--output-signature", out, file(t, payload))
			if got := legacySigns(payload, string(must(os.ReadFile(out))), hash(nil), key); got != want {
				t.Errorf("%s: got %v", claim, got)
			}
		}
	})
	t.Run("index", func(t *testing.T) {
		index := publishToolHive(t, repo, "skills", "a", "a")
		pullFails(t, repo, "registry-unsigned", "is not signed", key)
		cosign.Sign("sign", repo+"@"+hash(index.data).String())
		signedBy(t, pull(t, repo, key), key)
	})
}

func TestEachPartOfAStatementCounts(t *testing.T) {
	s, digest := newSigner(t), hash(nil)
	sound := jsonPart("", statement{Type: statementType, PredicateType: signPredicate, Subject: []subject{{map[string]string{"sha256": digest.Hex}}}}).data
	passes := func(payloadType string, payload []byte) bool {
		e := envelope{payload, payloadType, []signature{{must(s.Sign(payloadType, payload))}}}
		return bundleSigns(jsonPart("", bundle{Envelope: e}).data, digest, s.Public())
	}
	if !passes(inTotoType, sound) || passes("application/json", sound) {
		t.Error("the payload type does not decide")
	}
	for _, word := range []string{statementType, signPredicate, "sha256", digest.Hex} {
		if passes(inTotoType, bytes.Replace(sound, []byte(word), []byte("other"), 1)) {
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
	junk := part{bundleType, []byte("junk")}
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
