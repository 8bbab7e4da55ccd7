package policies

import (
	"crypto/sha256"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/signing"
	"agentflow/internal/base/strictyaml"
)

const version = 1

// A layer is the content of one policy document, before it is merged with the policy that it
// extends.
type layer struct {
	extends         string
	system          map[string][]string
	read, hide, env []string
	imageKeys       []string
	limits          Limits
	digest          string
}

func decodeFile(path string) (*layer, error) {
	data, err := format().Read(path)
	if err != nil {
		return nil, err
	}
	return decode(path, data, false)
}

func mustDecode(name string, data []byte) *layer {
	l, err := decode(name, data, true)
	if err != nil {
		panic("built-in policy: " + err.Error())
	}
	return l
}

func decode(name string, data []byte, isBuiltin bool) (*layer, error) {
	root, err := format().Parse(name, data)
	if err != nil {
		return nil, err
	}
	if err := root.Version(version); err != nil {
		return nil, err
	}
	l := &layer{extends: "default", digest: fsutil.Digest(sha256.Sum256(data))}
	for _, v := range root.Fields("version", "extends", "system", "read", "hide", "env", "image_keys", "limits",
		"limits.processes", "limits.log_bytes", "limits.memory", "limits.cpus", "limits.file_size") {
		switch v.Key {
		case "extends":
			l.extends = decodeExtends(v)
		case "system":
			l.system = decodeSystem(v, isBuiltin)
		case "read":
			l.read = decodeList(v, strictyaml.Value.Path)
		case "hide":
			l.hide = decodeList(v, decodePattern)
		case "env":
			l.env = decodeList(v, strictyaml.Value.EnvName)
		case "image_keys":
			l.imageKeys = signing.DecodeKeys(v)
		case "limits":
			l.limits = decodeLimits(v)
		}
	}
	return l, root.Err()
}

// decodeList decodes each item of a list with entry, and returns the valid ones.
func decodeList(v strictyaml.Value, entry func(strictyaml.Value) (string, bool)) (texts []string) {
	for _, e := range v.List() {
		if text, ok := entry(e); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

func decodeExtends(v strictyaml.Value) string {
	name, ok := v.Text()
	if ok && name != "default" && name != "strict" {
		v.Invalid("a policy extends a built-in policy, and "+strictyaml.Quote(name)+" is not one", "extend "+builtinNames)
	}
	return name
}

func decodeSystem(v strictyaml.Value, isBuiltin bool) map[string][]string {
	if !isBuiltin {
		// System paths need no consent, so a project must not choose them.
		v.Invalid("only built-in policies may set system", "list the paths under read")
		return nil
	}
	system := make(map[string][]string)
	for _, goos := range v.Fields("linux", "darwin") {
		system[goos.Key] = decodeList(goos, strictyaml.Value.Text)
	}
	return system
}

func decodePattern(v strictyaml.Value) (string, bool) {
	pattern, ok := v.Text()
	if !ok {
		return "", false
	}
	if _, bad := compile(pattern); bad != nil {
		v.Invalid(bad.Problem, bad.Next)
		return "", false
	}
	return pattern, true
}
