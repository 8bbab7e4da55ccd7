//go:build standin

package platform

// OS makes a Linux build run the code for macOS. Only tests set the standin tag; see package
// mactest.
const OS = "darwin"
