//go:build linux && !amd64

package calls

func olderAnnounced() []Announced { return nil }
