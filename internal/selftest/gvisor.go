package selftest

// Cases returns the list with the answers that are right under this launcher.
func (l Launcher) Cases() []Case { return Cases() }
