//go:build integration

package registry

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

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
