//go:build linux && !amd64

package calls

func olderWrites() []Write { return nil }
