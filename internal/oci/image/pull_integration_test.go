//go:build integration

package image

import (
	"os"
	"slices"
	"testing"

	"agentflow/internal/base/signing"
	"agentflow/internal/testkit/registrytest"
)

func TestSignatures(t *testing.T) {
	w := newWorld(t)
	first, second := registrytest.NewCosign(t), registrytest.NewCosign(t)
	a, b := must(signing.ParseKey(string(must(os.ReadFile(first.Public))))), must(signing.ParseKey(string(must(os.ReadFile(second.Public)))))
	asking := func(want Want, operator, project []*signing.Key) Want {
		want.Demands = []Demand{{"operator", operator}, {"project", project}}
		return want
	}
	onlyA, onlyB := []*signing.Key{a}, []*signing.Key{b}
	signed, later, unsigned := w.push(holding("a=1")), w.push(holding("a=2")), w.push(holding("a=3"))
	first.Sign("sign", signed.Ref.String())

	w.blobs.Store(0)
	w.refuses(asking(unsigned, nil, onlyA), "image-unsigned", "project asks for a signature by "+a.ID())
	if w.blobs.Load() != 1 {
		t.Errorf("%d blobs were fetched, want only the config", w.blobs.Load())
	}
	// The project's key does not stand in for the operator's.
	w.refuses(asking(signed, onlyB, onlyA), "image-unsigned", "operator asks")
	w.pulls(signed, "a=1")
	w.pulls(later, "a=2")
	w.pulls(unsigned, "a=3")
	w.refuses(asking(later, nil, onlyB), "image-unsigned", "project asks")
	second.Sign("sign", "--new-bundle-format=false", later.Ref.String())
	w.pulls(asking(later, nil, onlyB), "a=2")

	w.server.Close()
	if got := w.pulls(asking(signed, onlyA, []*signing.Key{b, a}), "a=1").SignedBy; !slices.Equal(got, []string{a.ID()}) {
		t.Errorf("signed by %q", got)
	}
	w.pulls(asking(later, onlyB, nil), "a=2")
	w.refuses(asking(signed, nil, onlyB), "image-unsigned", "cannot reach")
	// A signature of another digest is worth nothing, even in this one's record.
	r := must(w.read(unsigned.Ref.Digest))
	r.Signatures = must(w.read(signed.Ref.Digest)).Signatures
	must(0, r.write(w.entry(r.Digest)))
	w.refuses(asking(unsigned, onlyA, nil), "image-unsigned", "operator asks")
}
