//go:build linux && standin

package act

import (
	"errors"

	"golang.org/x/sys/unix"
)

// onThisSystem returns the macOS action with this verb, or nil. The Seatbelt stand-in answers it.
func onThisSystem(verb string) action {
	switch verb {
	case "service":
		return func(name, _ string) error { return askStandIn("mach-lookup/" + name) }
	case "operation":
		return func(name, _ string) error { return askStandIn(name) }
	}
	return nil
}

// askStandIn asks in the way that package mactest describes.
func askStandIn(question string) error {
	err := unix.Access("/dev/seatbelt/"+question, unix.R_OK)
	if errors.Is(err, unix.EPERM) {
		return textAnswer("denied")
	}
	return err
}
