package signing

import (
	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
)

// DecodeKeys decodes a list of public keys, and returns the Text of each. The keys must be inline
// and not file names, so that the whole requirement is in one reviewed file.
func DecodeKeys(v strictyaml.Value) (keys []string) {
	const next = "paste the text of cosign.pub there, as a block after \"- |\""
	entries := v.List()
	if len(entries) == 0 {
		v.Invalid(v.Name+" holds no key, and so would ask for no signature", next+", or remove the field")
	}
	for _, entry := range entries {
		text, ok := entry.Text()
		if !ok {
			continue
		}
		if key, err := ParseKey(text); err != nil {
			entry.Invalid(v.Name+": "+finding.From(err)[0].Problem, next)
		} else {
			keys = append(keys, key.Text())
		}
	}
	return keys
}
