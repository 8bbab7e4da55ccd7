//go:build standin

package platform

// OS makes a Linux build take the paths that it takes on macOS. Only tests set
// the standin tag; see package mactest.
const OS = "darwin"
