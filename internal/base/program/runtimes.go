package program

// Runtimes returns the OCI runtimes to look for, in order, when the operator names none.
func Runtimes() []string { return []string{"runc", "crun"} }
