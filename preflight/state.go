package preflight

// StateDir is Project.StateDir for a command that needs no project.
func StateDir() (string, error) {
	state, err := userDir("XDG_STATE_HOME", ".local/state")
	return state.real, err
}
