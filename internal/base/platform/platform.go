//go:build !standin

package platform

import "runtime"

// OS is "linux" or "darwin". It differs from runtime.GOOS only in the test
// build that runs under the Seatbelt stand-in.
const OS = runtime.GOOS
