package sandbox

// A keeper has no state on macOS.
type keeper struct{}

func (keeper) masked() []string { return nil }

// watchGuards returns no guard, since the profile does all the work.
func (*Box) watchGuards() (guards []guard, abandon func(), err error) { return nil, func() {}, nil }
