package program

// Runtimes names the OCI runtimes that are looked for, in order, when none is asked for.
func Runtimes() []string { return []string{"runc", "crun"} }
