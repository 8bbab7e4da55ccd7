//go:build darwin || standin

package selftest

func landlockABI() int { return 0 }

func (*Scene) addSystem() {}
