package sandbox

// PathInside returns the real path at which commands find the host's path p. It differs from p only beneath Aliased.
func (s Spec) PathInside(p string) string {
	if !s.Backend.Mounts() {
		return p
	}
	return alias(s.Aliased).inside(p)
}
