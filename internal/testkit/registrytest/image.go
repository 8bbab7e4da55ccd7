package registrytest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// An Entry is a file, folder or link in a layer. For a regular file, Linkname holds the content.
type Entry = tar.Header

// Entries makes entries from lines of the forms "folder/", "file=content", "link -> target" and
// "hard => target".
func Entries(lines ...string) (entries []Entry) {
	for _, line := range lines {
		e := Entry{Typeflag: tar.TypeDir, Name: line, Mode: 0o755}
		for _, form := range []struct {
			mark string
			kind byte
		}{{" -> ", tar.TypeSymlink}, {" => ", tar.TypeLink}, {"=", tar.TypeReg}} {
			if path, rest, ok := strings.Cut(line, form.mark); ok {
				e.Typeflag, e.Name, e.Linkname = form.kind, path, rest
				break
			}
		}
		entries = append(entries, e)
	}
	return entries
}

// Tar returns a layer that is not compressed.
func Tar(entries ...Entry) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		var content string
		e.ModTime = cmp.Or(e.ModTime, time.Unix(0, 0))
		if e.Typeflag == tar.TypeReg {
			content, e.Linkname, e.Size = e.Linkname, "", int64(len(e.Linkname))
		}
		if err := w.WriteHeader(&e); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(w, content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

// An Image describes a container image. Platform defaults to Linux on this processor. The layers
// are compressed alternately with gzip and zstd.
type Image struct {
	Platform string
	Env      []string
	Layers   [][]Entry
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (i Image) platform() *v1.Platform {
	return must(v1.ParsePlatform(cmp.Or(i.Platform, "linux/"+runtime.GOARCH)))
}

// Build returns the image as go-containerregistry holds it.
func (i Image) Build() v1.Image {
	p := i.platform()
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image = must(mutate.ConfigFile(image, &v1.ConfigFile{
		OS: p.OS, Architecture: p.Architecture, Config: v1.Config{Env: i.Env}, RootFS: v1.RootFS{Type: "layers"},
	}))
	for n, entries := range i.Layers {
		plain, packing, mediaType := must(Tar(entries...)), compression.GZip, types.OCILayer
		if n%2 == 1 {
			packing, mediaType = compression.ZStd, types.OCILayerZStd
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(plain)), nil }
		image = must(mutate.AppendLayers(image, must(tarball.LayerFromOpener(open,
			tarball.WithCompression(packing), tarball.WithMediaType(mediaType), tarball.WithCompressedCaching))))
	}
	return image
}

// PushImage publishes one image, or an index of several, under a tag. It
// returns the repository, "@" and the digest.
func PushImage(tb testing.TB, tagged string, images ...Image) string {
	tb.Helper()
	var whole remote.Taggable = images[0].Build()
	if len(images) > 1 {
		var index v1.ImageIndex = empty.Index
		for _, i := range images {
			index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: i.Build(), Descriptor: v1.Descriptor{Platform: i.platform()}})
		}
		whole = index
	}
	tag := must(name.NewTag(tagged))
	if err := remote.Push(tag, whole, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		tb.Fatal(err)
	}
	return tag.Context().Digest(must(partial.Digest(whole)).String()).String()
}
