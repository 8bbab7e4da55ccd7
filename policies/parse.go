package policies

// Parse is Load for the bytes of a policy file, which findings call name. With
// a system that is not "linux" or "darwin" the policy shows no system paths.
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
