package policies

// Parse is like Load, but takes the content of a policy file. name is the file's name in findings.
// If goos is neither "linux" nor "darwin", the policy has no system paths.
func Parse(name string, data []byte, goos string) (*Policy, error) {
	own, err := decode(name, data, false)
	if err != nil {
		return nil, err
	}
	p := &Policy{File: name, FileHide: own.hide}
	for _, l := range append(builtin(own.extends), own) {
		p.add(l, goos)
	}
	return p, nil
}
