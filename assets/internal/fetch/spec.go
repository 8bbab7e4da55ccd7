package fetch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

type kind int

const (
	fromFolder kind = iota
	fromGit
	fromNpm
	fromOCI
)

const syntaxAdvice = "write ./PATH for a folder, https://HOST/REPO#REV:SUBDIR or git@HOST:REPO for Git, " +
	"npm:NAME@VERSION, or oci://HOST/NAME:TAG"

// classify returns the kind of source that spec names, and its address without a prefix such as
// npm: or oci://. A relative path starts at dir.
func classify(spec, dir string) (kind, string, error) {
	scheme, rest, isURL := strings.Cut(spec, "://")
	switch {
	case !filetree.Portable(spec) || spec[0] == '-':
		return 0, "", invalid("the source is empty, starts with a dash or holds a control character", syntaxAdvice)
	case filepath.IsAbs(spec):
		return fromFolder, filepath.Clean(spec), nil
	case spec[0] == '.':
		return fromFolder, filepath.Join(dir, spec), nil
	case isURL && strings.EqualFold(scheme, "oci"):
		return fromOCI, rest, nil
	case isURL:
		scheme = strings.TrimPrefix(strings.ToLower(scheme), "git+")
		if !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, scheme) {
			return 0, "", invalid("the source is a kind of URL that agentflow cannot fetch", syntaxAdvice)
		}
		return fromGit, scheme + "://" + rest, nil
	case strings.HasPrefix(spec, "npm:"):
		return fromNpm, spec[len("npm:"):], nil
	}
	return classifyBare(spec, filepath.Join(dir, spec))
}

// classifyBare classifies a spec that has no prefix. It refuses an ambiguous spec, since a wrong
// guess could fetch from an unknown publisher.
func classifyBare(spec, path string) (kind, string, error) {
	_, err := os.Lstat(path)
	onDisk, oci, scp := err == nil, looksLikeOCI(spec), looksLikeSCP(spec)
	problem := "is neither an existing path nor a recognised address"
	switch {
	case onDisk && (oci || scp):
		problem = "could mean either an existing path or an address"
	case onDisk:
		return fromFolder, path, nil
	case oci:
		return fromOCI, spec, nil
	case scp:
		return fromGit, spec, nil
	}
	if at := strings.LastIndexByte(spec, '@'); at > 0 && strings.Contains(spec[:at], ":") {
		spec = "…" + spec[at:] // The text before the @ may hold a password.
	}
	return 0, "", finding.Finding{Code: finding.SourceAmbiguous, Problem: ui.Word(spec) + " " + problem, Next: syntaxAdvice}
}

// looksLikeOCI accepts HOST[:PORT]/NAME with a tag or a digest.
func looksLikeOCI(spec string) bool {
	registry, name, _ := strings.Cut(spec, "/")
	host, port, hasPort := strings.Cut(registry, ":")
	return (host == "localhost" || strings.Contains(host, ".")) && !strings.ContainsAny(registry, "@ ") &&
		(!hasPort || numeric(port)) && strings.Contains(name, ":") && !strings.Contains(name, "#")
}

// looksLikeSCP accepts USER@HOST:PATH, and HOST:PATH.git.
func looksLikeSCP(spec string) bool {
	spec, _, _ = strings.Cut(spec, "#")
	host, path, _ := strings.Cut(spec, ":")
	return host != "" && path != "" && path[0] != ':' && !strings.ContainsAny(host, "/ ") && !strings.Contains(path, "@") &&
		(strings.Index(host, "@") > 0 || strings.HasSuffix(path, ".git"))
}

func numeric(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
